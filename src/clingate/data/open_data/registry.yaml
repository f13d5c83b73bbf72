# Open data sets. Each is kept at CLINGATE_DATA/<name>.
#
# url:          a file's address is this followed by its path, unless the file has a `url` of its own.
# sha256:       of the file as published.
# content:      of what a .gz or .tar.gz unpacks to (verify.content_digest), so a repacked copy passes too.
# zip_member:   the address is a zip archive, and the file is this member of it.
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
