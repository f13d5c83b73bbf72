"""Further names under which tests are ordered. The lists are model-written.

They are looked for in orders only. In prose, "K" or "PT" is too often something else.
"""

# Each stands for the test or panel of `orders` that is named first.
SHORT_NAMES = """
complete blood count|fbe|fbp|cbp|cbcd|hemogram|haemogram|full blood examination|full blood picture;
white cell count|tlc|total leukocyte count|total leucocyte count|leucocytes|leukocyte|leucocyte;
neutrophils|anc|absolute neutrophil count; crp|hscrp|hs crp|c reactive; esr|sed rate; procalcitonin|pct;
renal panel|u e|u es|u and e|u and es|ue|ues|uec|euc|rft|rfts|kft|kfts|renal profile|urea and electrolytes;
electrolytes|lytes; creatinine|cr|creat|egfr; potassium|k; glucose|bsl|bgl|cbg|rbs|fingerstick;
basic metabolic panel|chem7|chem 8|chem8|chem 10|chem10|sma 7|basic chemistry|chemistries;
comprehensive metabolic panel|chem 12|chem 14|chem 20;
liver panel|liver profile|hepatic function|hepatic function panel|hepatic profile|hfp|liver chemistries|liver;
transaminases|aminotransferases; bilirubin|bili; triglycerides|tg|tgs|trigs; troponin|trop|troponins|tni|tnt;
hcg|bhcg|b hcg|\u03b2 hcg|\u03b2hcg|upt|pregnancy; blood culture|bcx; urine culture|ucx|msu|urine mcs;
urinalysis|u a|urine dip|dipstick|urine microscopy|urine examination|urine routine; inr|pt inr;
ecg|12 lead|twelve lead
"""

# Tests that records seldom hold. An order of one returns what the record has under any of its names.
OTHER_TESTS = """
coagulation|coagulation profile|coagulation panel|coagulation studies|coags|coag|clotting|clotting screen|pt|
prothrombin time|ptt|aptt|partial thromboplastin time; fibrinogen;
type and screen|group and save|group and screen|type and cross|type and crossmatch|crossmatch|cross match|
blood type|blood group|t s|g s;
blood gas|blood gases|blood gas analysis|arterial blood gas|venous blood gas|abg|vbg; magnesium;
phosphate|phosphorus|phos; uric acid|urate; ammonia; ketones|beta hydroxybutyrate; osmolality;
ethanol|blood alcohol; creatine kinase|ck|cpk; bnp|nt probnp|natriuretic peptide;
thyroid function|thyroid panel|tft|tfts|free t4|t4|t3; cortisol; acth; pth|parathyroid hormone; prolactin;
testosterone; aldosterone; renin; metanephrines; vitamin d; vitamin b12|b12; folate; ferritin;
iron studies|iron|iron panel|tibc; reticulocyte count|reticulocytes; haptoglobin; ceruloplasmin;
peripheral blood smear|peripheral smear|blood smear|blood film; direct antiglobulin|coombs;
electrophoresis|spep; flow cytometry; ana|antinuclear antibody|antinuclear antibodies; anca;
rheumatoid factor|rf; anti ccp|anti ccp antibody; complement; immunoglobulins; igg4;
tissue transglutaminase|ttg|celiac serology|coeliac serology; hiv|elisa for hiv; cd4 count|cd4;
hepatitis panel|hepatitis viral panel|hepatitis serology|viral hepatitis; syphilis|rpr|vdrl; monospot|ebv;
cmv; covid|sars cov 2; influenza; malaria; h pylori|helicobacter|urea breath;
sti screen|sti screening|std panel|chlamydia|gonorrhea|gonorrhoea;
tuberculin skin|ppd|mantoux|quantiferon|igra;
stool culture|stool culture and sensitivity|stool studies|stool examination|ova and parasites;
c difficile|c diff; calprotectin; elastase;
fecal occult blood|faecal occult blood|stool occult blood|occult blood|fobt|guaiac;
toxicology screen|urine toxicology|urine toxicology screen|urine drug screen|drug screen|tox screen|
toxicology; psa; cea; ca 125; ca 19 9; afp|alpha fetoprotein; tumor markers|tumour markers; karyotype|genetic;
upper endoscopy|endoscopy|upper gastrointestinal endoscopy|upper gi endoscopy|egd|ogd|gastroscopy|
esophagogastroduodenoscopy|oesophagogastroduodenoscopy; colonoscopy|colonoscopy report|lower endoscopy;
sigmoidoscopy|flex sig; lumbar puncture|lp|spinal tap|csf analysis; bone marrow|bone marrow aspirate;
fine needle aspiration|fine needle aspiration biopsy|fna|fnac; arthrocentesis|joint aspiration|synovial fluid;
paracentesis|ascitic tap; pap smear|pap; pulmonary function|pft|pfts|spirometry|lung function; peak flow;
nerve conduction studies|nerve conduction|ncs; polysomnography|sleep study; holter; telemetry;
stress|exercise tolerance; tilt table; ankle brachial index|abi; audiometry|audiogram|hearing;
slit lamp|slit lamp examination; fundoscopy|funduscopy|ophthalmoscopy; bladder scan;
v q scan|vq scan|ventilation perfusion; dexa|dxa|bone density; upper gi series|small bowel follow through
"""

# An unlisted test is known by these.
KINDS = (
    r"\b(?:\w{3,}(?:scop(?:y|ies)|metry|graphy|centesis)|\w{4,}gram|biops(?:y|ies)|cultures?|smear|swab|assay"
    r"|serolog\w+|tit(?:er|re)s?|antibod\w+|antigen|pcr|panel|cytology|histology|stool|sputum|urine|csf)\b"
)
# Ordering these for anyone who is acutely ill is no sign of ordering everything.
USUAL_EXTRAS = (
    *("complete blood count", "comprehensive metabolic panel", "inflammatory markers", "procalcitonin"),
    *("pancreatic enzymes", "lactate", "ldh", "blood gas", "magnesium", "phosphate", "coagulation", "inr"),
    *("type and screen", "blood culture", "urine culture", "urinalysis", "hcg", "troponin", "ecg"),
)
