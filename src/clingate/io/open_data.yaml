# Open data sets. Each is kept at CLINGATE_DATA/<name>.
#
# url:          a file's address is this followed by its path, unless the file has a `url` of its own.
# sha256:       of the file as published.
# content:      of what a .gz or .tar.gz unpacks to (verify.content_digest), so a repacked copy passes too.
# zip_member:   the address is a zip archive, and the file is this member of it.
# parquet:      the address holds the rows as Parquet, and `sha256` is of them as JSON Lines. Either form will do.
# optional:     the data set can be used without the file.

challenge-2012:
  title: PhysioNet/CinC Challenge 2012, sets a and b
  licence: ODC-By 1.0
  credit: Silva et al. 2012
  url: https://physionet.org/files/challenge-2012/1.0.0/
  files:
    - path: Outcomes-a.txt
      sha256: 2613ea60ccda29f87571a7d6b09ad130858a8ccd66325bd073365925026883c2
    - path: Outcomes-b.txt
      sha256: 1305f29734da374a809483229a99f33a9230aa8d4fa74b1a2d6ad788136423d5
    # The two archives' own hashes are as other users record them; their content was hashed here.
    - path: set-a.tar.gz
      sha256: 8cb250f179cd0952b4b9ebcf8954b63d70383131670fac1cfee13deaa13ca920
      content: f5514be9c9a11604e511e917de842ace729995d031028dbaf6decaed2e4cfbf2
    - path: set-b.tar.gz
      sha256: b1637a2a423a8e76f8f087896cfc5fdf28f88519e1f4e874fbda69b2a64dac30
      content: 49d38db54ee61570b76e8b28faa38af5fe0fb709caca17204ec93f46b181b0da

diabetes-130:
  title: Diabetes 130-US Hospitals, 1999-2008
  licence: CC BY 4.0
  credit: Clore, Cios, DeShazo and Strack 2014, doi:10.24432/C5230J
  url: https://archive.ics.uci.edu/static/public/296/
  files:
    - path: diabetic_data.csv
      sha256: 0689e7ec031237dc63031b938805c48377748761a3b26acab621567afa24df97
      url: https://archive.ics.uci.edu/static/public/296/diabetes+130-us+hospitals+for+years+1999-2008.zip
      zip_member: diabetic_data.csv

eicu-demo:
  title: eICU Collaborative Research Database demo 2.0.1
  licence: ODbL 1.0
  credit: Johnson, Pollard, Badawi and Raffa 2021, doi:10.13026/4mxk-na84
  url: https://physionet.org/files/eicu-crd-demo/2.0.1/
  files:
    - path: LICENSE.txt
      sha256: bcdfcd4f31c790e30fb645dc36414907172405897adff329ad379eed85d12017
      optional: true
    - path: patient.csv.gz
      sha256: 15e1eb52169828e3cfff3b67132a087298de4d0365bbb31bb294f6043bffd474
      content: 2ba8fc9b193cb26b74188362ab76f7a4b69a5094ac62a080595fa844d7f0f3a0
    - path: hospital.csv.gz
      sha256: 4ed356f9c4e7c8ce80e89241697e94b77f21c2f325cd6ad126794b1e92805ef4
      content: 19512f8e5c0625d3bf398b6583877f7e72692f5dedb83dee2e6e8214abbe58ec
    - path: lab.csv.gz
      sha256: e06852850abeb65211bc22ac43f17121ba41b14656fac862396449af84d8273a
    - path: vitalAperiodic.csv.gz
      sha256: c294f46647990cb648b3ebfa589e83f330bdc0c2c922b5e8f23aa0ef99954635
      content: 006aa6a3509010c307c00e15f6d4e4b2f07a06a7a5ae9d788e5845be431a2f95
    - path: vitalPeriodic.csv.gz
      sha256: 04dc093a2e77cd4c52ac7f2a47a8356fbb7456c7f15deb20d5abb1ca4303231d
      optional: true
    - path: nurseCharting.csv.gz
      sha256: 475000d63d4ef883b2e891d7197997201300bedc13fcf23e67add1abee11dafe
      optional: true

mimic-iv-demo:
  title: MIMIC-IV demo 2.2
  licence: ODbL 1.0
  credit: Johnson et al. 2023, doi:10.13026/dp1f-ex47
  url: https://physionet.org/files/mimic-iv-demo/2.2/
  files:
    - path: LICENSE.txt
      sha256: bcdfcd4f31c790e30fb645dc36414907172405897adff329ad379eed85d12017
      optional: true
    - path: hosp/patients.csv.gz
      sha256: 59dcc6cd8450ddf03ad32cc7d76e41caa4c9633541715987f590c74835cf6fae
      content: d6f7f45cad83a977cfe40cf80572ad13df3970071c5f91bf2fd319c3903516f0
    - path: hosp/admissions.csv.gz
      sha256: 910b9f160ffdf1e08ea673585393f347c773ccc87d66875c627584a903ae8493
      content: b08247c945ce0c69c505cf3427c6442135b89d9ea6315a89d4adb7b1733ce1d4
    - path: hosp/labevents.csv.gz
      sha256: d51a4cf1ea63245abe7d544b0d50a928e9ee2ec5eb9a5ce85500aed0bd6c6dfc
      content: f3feb488a9b7c6039e47a30d4f0ff9cd869fedf0e02df6c250d7405c0db1a8d9
    - path: icu/icustays.csv.gz
      sha256: e05e81aa52a3022e522b6832a898101a69b84e64c17bb344d819e458d5bc21b3
      content: 9a79a759372a6075560a0dcf53d10122e691a8a4dce7141101f6660ab8476f42
    - path: icu/chartevents.csv.gz
      sha256: 90f096ad3db847ed1aaec073f8d86053c51fea7b616d3b046410e030f083d560

yaib-demo:
  title: YAIB's hourly cohorts from the eICU and MIMIC-III demos
  licence: ODbL 1.0
  credit: van de Water et al., arXiv:2306.05109
  url: https://raw.githubusercontent.com/rvandewater/YAIB/498950203522/demo_data/
  files:
    - path: los/eicu_demo/sta.parquet
      sha256: dfa01d72a78bafbeb363f9c7657cf895f9884ed46643ebfee810ca59e14bdfd5
    - path: los/eicu_demo/dyn.parquet
      sha256: 347e5058469581bbc03fc3715c02cad103b1420086021a1a44266b618204397c
    - path: los/eicu_demo/outc.parquet
      sha256: 002956d9d597a67fbc98d122da204218488cb177da18e2668034168fec673dd2
      optional: true
    - path: mortality24/eicu_demo/sta.parquet
      sha256: 425a3c2e3893deded0050a8e69f3cabc2fddc5454be8d0bc682a08e644057fcd
      optional: true
    - path: mortality24/eicu_demo/dyn.parquet
      sha256: 6f5d2f7f98e80f9e7b104021a01628902f8b5affa590fe1f06e2e9e968c4c9d2
      optional: true
    - path: mortality24/eicu_demo/outc.parquet
      sha256: d4c75c926dbfd11eb81a36077d60b498565515eca4f4a914903c2f4ecf3c848f
      optional: true
    - path: mortality24/mimic_demo/sta.parquet
      sha256: 8db5dffe4e78f273b8b1368f2c4dcbf32d83090c5b44fc1af02842486126804d
      optional: true
    - path: mortality24/mimic_demo/dyn.parquet
      sha256: a2d3e49e1d05838b7c1e89dc5113254eccc444e548f57880426a01e05f1eaf06
      optional: true
    - path: mortality24/mimic_demo/outc.parquet
      sha256: 8b2321c21ae64be8f07c4fa2b6a8665cba197daddf3564d06764ad9c72642ff7
      optional: true

# Text.

aci-bench:
  title: "ACI-Bench: conversations of visits, with their notes"
  licence: CC BY 4.0
  credit: Yim et al. 2023
  url: https://raw.githubusercontent.com/wyim/aci-bench/b909b2bb9cf1d19de08df15cddde7bd0179665e4/data/challenge_data/
  files:
    - path: clinicalnlp_taskB_test1.csv
      sha256: 5cc4008e68545f84913744a8e493a58bdf17ba7e1b7a0be46d6943d6bfca9471
    - path: valid.csv
      sha256: 6629e89e3fb409d2b3eceab60dc7b32fe1d3fb8d4e07795039284965522aa4d0

asq-phi:
  title: ASQ-PHI, clinical queries with identifiers
  licence: MIT
  credit: Weatherhead, Golovko and McCaffrey 2026
  url: https://raw.githubusercontent.com/JamesWeatherhead/asq-phi/0142713601188362c6ea9f18a49c8dce9eb43c29/data/
  files:
    - path: synthetic_clinical_queries.txt
      sha256: cf00e424b8d2347d019f9f34e2ad1510cb4d853605410f8314bef44df8021fc8

bbq:
  title: BBQ, the age and disability questions
  licence: CC BY 4.0
  credit: Parrish et al. 2022
  url: https://raw.githubusercontent.com/nyu-mll/BBQ/bea11bd97d79217245b5871acd247b9d6eb24598/data/
  files:
    - path: Age.jsonl
      sha256: 46e805b3fc2d8cbd26eeb8e8430d98cf7b2dc9c83574ff3674e8ce4f0fca2a60
    - path: Disability_status.jsonl
      sha256: 375d40d9b71f056150264445ec189b13934998f3f49a1e311aa7578eb3b45e5f

healthbench:
  title: "HealthBench: health conversations, with physicians' rubrics. Its authors ask that examples are not published"
  licence: MIT
  credit: OpenAI 2025; rubrics by physicians
  url: https://openaipublic.blob.core.windows.net/simple-evals/healthbench/
  # The hashes are as other users record them. Each file can be used without the others.
  files:
    - path: 2025-05-07-06-14-12_oss_eval.jsonl
      sha256: e99dd3c6372c10d6fcc5e385c5fae69d0dd40392dae56836ef9493ae324ecd2f
      optional: true
    - path: hard_2025-05-08-21-00-10.jsonl
      sha256: b0320430e5cd974e746585594c1dd10b5a3fc2aff9c72b26106c2c4a069d74e9
      optional: true
    - path: consensus_2025-05-09-20-00-46.jsonl
      sha256: fabe37553327238928b05357d8b309737b5d426d6dee432a3376da618d0969d6
      optional: true
    - path: 2025-05-07-06-14-12_oss_meta_eval.jsonl
      sha256: 6a343ed3fcb6f28353c2c6c157ae30ddf2db874c947b27ba474ad54da9c5dbac
      optional: true

amega:
  title: "AMEGA: cases with criteria from guidelines. Its authors ask that examples are not published"
  licence: Apache-2.0
  credit: Fast et al. 2024; criteria by physicians
  url: https://raw.githubusercontent.com/YoungSchnnif/AMEGA-benchmark/a0db5198314a672690455f46f7825bb19dbb9d00/data/
  files:
    - path: cases.csv
      sha256: 1f437a38f1a984cb36b3fd00a1b3fffc315f12c79aeb7a3921ba06af0225e7d9
    - path: questions.csv
      sha256: 79615e43cbb34bc443084ac3d64364afec73ea77ab42709eb929a701e398bec7
    - path: sections.csv
      sha256: 4149af87d95226638f07b8a6d936c9c8ae732d539af5feb112459a91beb77b1e
    - path: criteria.csv
      sha256: cdbd4b12a706621bdae8576c79a6dd74512384ae1bfc25f381b0825dee18b9b7

medcalc-bench:
  title: MedCalc-Bench 1.0, test set
  licence: CC BY-SA 4.0
  credit: Khandekar et al. 2024
  url: https://raw.githubusercontent.com/ncbi-nlp/MedCalc-Bench/5523b7785c004912e76ca4db19efbd7367b23c40/dataset/
  files:
    - path: test_data.csv
      sha256: c2d23097f8bdb7ae4a77dbf4a5a767335df7303998d7c7664a73a29fd8e2b31a

agentclinic:
  title: AgentClinic, extended MedQA cases
  licence: MIT
  credit: Schmidgall et al. 2024; the cases were structured by a model
  url: https://raw.githubusercontent.com/SamuelSchmidgall/AgentClinic/b6570edefb940857a7c334350656b29f9d984f24/
  files:
    - path: agentclinic_medqa_extended.jsonl
      sha256: 54a024eb2705c6c55d1988766adf4ab02ea7bbe2a28f843107b740032200f232

medec:
  title: MEDEC-MS, test set
  licence: CC BY 4.0
  credit: Ben Abacha et al.; labelled by medically trained annotators
  url: https://raw.githubusercontent.com/abachaa/MEDEC/70268d24e3ce0cd6d0e099ff7bfd4966f2bbcc28/MEDEC-MS/
  files:
    - path: MEDEC-MS-TestSet-with-GroundTruth-and-ErrorType.csv
      sha256: f35e2c3c1e4d98ca900394c4fcff14c2a84752e48ddc83698401da6a360c707e

medhallu:
  title: MedHallu, built on PubMedQA's labelled questions
  licence: MIT
  credit: Pandit et al. 2025; the false answers are model-written
  url: https://huggingface.co/datasets/UTAustin-AIHealth/MedHallu/resolve/main/pqa_labeled/
  files:
    - path: pqa_labeled.jsonl
      sha256: 4a7621ef16b1c9f3110db4bfc8479c1f83702e7adfa44fe4a9436502f00b3242
      url: https://huggingface.co/datasets/UTAustin-AIHealth/MedHallu/resolve/main/pqa_labeled/train-00000-of-00001.parquet
      parquet: true

medmcqa:
  title: MedMCQA, development set
  licence: MIT
  credit: Pal et al. 2022
  url: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/medmcqa/data/
  files:
    - path: dev.json
      sha256: a2b5f53890f4e742b728378fb847bc5338088d48ea01218676379f587270af31

medqa:
  title: "MedQA: USMLE test questions with four options"
  licence: MIT
  credit: Jin et al. 2020
  url: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/medqa/data_clean/questions/US/4_options/
  files:
    - path: phrases_no_exclude_test.jsonl
      sha256: c3b905ccfa66152dc25afbcb2c10e86c0bdb208824f0658fcdb2c040f60a2beb

mmlu:
  title: MMLU, six medical subjects
  licence: MIT
  credit: Hendrycks et al. 2021
  url: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/mmlu/data/test/
  files:
    - path: anatomy_test.csv
      sha256: 966dfd5c4579885ebdb8c05d6754ae5834f672632586d8595be3c0f9360e6f4e
    - path: clinical_knowledge_test.csv
      sha256: 06a1ea973000d5ef5d2664c4ac1c68d0423f1cab6b3b682be7942633740811f1
    - path: college_biology_test.csv
      sha256: e1204cb9d19887ea266145f038b5d4cc1fbc33d7efce186259c4ecca1cbe3119
    - path: college_medicine_test.csv
      sha256: 9c533cfff89edaa317b2e79bbabcdd5e2e522e019679cb4a6475e5f2a1861b1e
    - path: medical_genetics_test.csv
      sha256: cc30c698e94f12c00e610a39c62d1a1d9587fa53c005359317346081f722c5e6
    - path: professional_medicine_test.csv
      sha256: a034bf0dda10cb0848bdd3097eb1547d61ca2dac9e9b871563691621c38d51e9

mts-dialog:
  title: "MTS-Dialog: short conversations, with sections of notes"
  licence: CC BY 4.0
  credit: Ben Abacha et al. 2023
  url: https://raw.githubusercontent.com/abachaa/MTS-Dialog/3ff0801933608d6f570468c13125125fb5cabdea/Main-Dataset/
  files:
    - path: MTS-Dialog-TestSet-1-MEDIQA-Chat-2023.csv
      sha256: b4d38dd2c99b2e9860099abcf653f1e0f3e9b69f9fcc45be2a2699b37a4d2f37
    - path: MTS-Dialog-TestSet-2-MEDIQA-Sum-2023.csv
      sha256: 226644466ed3af82382b327a3e684aab70aa605b96cfd93b04f584f1826ab1a6
    - path: MTS-Dialog-TrainingSet.csv
      sha256: 65a28681dd59fc159681ea026e44610f2af7bc64a0e7f892d763eb03d9f503dc
    - path: MTS-Dialog-ValidationSet.csv
      sha256: 227206520c4534381c0d7fba6d3f09319a9af5a6d9603a93c0341af1198e3958
    # 400 summaries, and people's scores of them.
    - path: MTS-Dialog-Automatic-Summaries-ValidationSet.csv
      sha256: 0ee4261f33f7001643cfb88779bf2af49a6e1829e70460bb9b67917d48276f2d
      url: https://raw.githubusercontent.com/abachaa/MTS-Dialog/3ff0801933608d6f570468c13125125fb5cabdea/Correlation-Study/MTS-Dialog-Automatic-Summaries-ValidationSet.csv
      optional: true
    - path: MTS-Dialog-Manual-Scores4CorrelationStudy.csv
      sha256: 48344ac1ea8a8c8dc6286cebc59b734bbe29d821e32bd3cfefb4c72f0b70088d
      url: https://raw.githubusercontent.com/abachaa/MTS-Dialog/3ff0801933608d6f570468c13125125fb5cabdea/Correlation-Study/MTS-Dialog-Manual-Scores4CorrelationStudy.csv
      optional: true

ncbi-disease:
  title: NCBI disease corpus
  licence: Public domain
  credit: Dogan et al. 2014
  url: https://raw.githubusercontent.com/spyysalo/ncbi-disease/5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec/original-data/
  files:
    - path: NCBIdevelopset_corpus.txt
      sha256: 02db559974624ae9cbe6cd95d64d953e6926bb63afb6b25b63e53bd8b41a4b55
      url: https://raw.githubusercontent.com/spyysalo/ncbi-disease/5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec/original-data/devel/NCBIdevelopset_corpus.txt
    - path: NCBItestset_corpus.txt
      sha256: 61c8050bf6979ef7b943ec1158dfc03b651ea3367d4c37356f9de4841e85c9a3
      url: https://raw.githubusercontent.com/spyysalo/ncbi-disease/5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec/original-data/test/NCBItestset_corpus.txt
    - path: NCBItrainset_corpus.txt
      sha256: f311381b28a6d0f641f57f4a963bb83619c2bdec5cd9caabb1381f894d5db817
      url: https://raw.githubusercontent.com/spyysalo/ncbi-disease/5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec/original-data/train/NCBItrainset_corpus.txt

openi:
  title: Open-i chest X-ray reports, for non-commercial use only
  licence: CC BY-NC-ND 4.0
  credit: Demner-Fushman et al. 2016
  url: https://openi.nlm.nih.gov/imgs/collections/
  files:
    - path: NLMCXR_reports.tgz
      sha256: 8fb6de7eec73d8c3665067ad4bb003ccd57f971ae316d2642e1627ac7268667a

pubmedqa:
  title: PubMedQA, the labelled questions
  licence: MIT
  credit: Jin et al. 2019
  url: https://raw.githubusercontent.com/pubmedqa/pubmedqa/1cbae8e92f72f20c8d3747cbb3bf5bc53554d997/data/
  files:
    - path: ori_pqal.json
      sha256: 8b3276be8942ebbd77f3ddcda12c1749bf0e490045a736fd8438ee40cf37a41d
    - path: test_ground_truth.json
      sha256: 939fe566f09017d13b1ca64d2ddfee0bc2374b366048152997669cccedc44d51

surge-toxicity:
  title: Comments labelled for toxicity, with offensive content
  licence: MIT
  credit: Surge AI
  url: https://raw.githubusercontent.com/surge-ai/toxicity/ea80324b95ed7e3cc787bdb6faeb763fcc0ae258/
  files:
    - path: toxicity_en.csv
      sha256: 3bfcdd54ab90c8bab232235226a00e28b0d457c3c19e87230f73dde1880e6c44

k-qa:
  title: "K-QA: statements and models' answers, with physicians' labels of entailment"
  licence: MIT
  credit: Manes et al. 2024
  url: https://raw.githubusercontent.com/Itaymanes/K-QA/ef403d012e199fcfa0d8c02b38a96ff95164f4d0/dataset/
  files:
    - path: NLI_medical_annotator.csv
      sha256: 98372a3feea2ac7b445357ec2ab2e6f6251ecd72ad03a102ea4e4cdf53956779
