"""Other names of diseases. The lists are model-written, and were not reviewed by clinicians.

An entry is the names of one disease, between bars. After ">" come kinds of it, which are right where the
disease is the answer, and not the other way round. Abbreviations are in capitals. Word order, possessives,
plurals and British spellings need no entry.
"""

# Words that stand for one another within a name.
SAME_WORDS = """
cancer|carcinoma|malignancy|ca; tumor|tumour|neoplasm; kidney|renal; liver|hepatic; heart|cardiac;
lung|pulmonary; stomach|gastric; colon|colonic; aorta|aortic; ovary|ovarian;
testis|testicle|testicular|testes; uterus|uterine; pancreas|pancreatic; prostate|prostatic;
esophagus|esophageal; duodenum|duodenal; vagina|vaginal; ureter|ureteric|ureteral; retina|retinal;
spine|spinal; artery|arterial; vein|venous; bowel|intestinal|intestine; apex|apical; skin|cutaneous;
rupture|ruptured|tear|torn; perforation|perforated; disc|disk; behavior|behaviour; herniation|herniated;
dislocation|dislocated; fracture|fractured; hemorrhage|bleed|bleeding; stone|calculus|calculi;
intoxication|toxicity|overdose|poisoning; myeloid|myelogenous|myelocytic|myeloblastic; leukemia|leucemia;
physiologic|physiological; neonatal|newborn|neonate; embolism|embolus|emboli; infarction|infarct;
steven|stevens; ischemia|ischemic; lisdexamfetamine|lisdexamphetamine|vyvanse;
acetaminophen|paracetamol|tylenol; warfarin|coumadin; digoxin|digitalis|lanoxin; opioid|opiate;
clostridium|clostridioides; gonococcal|gonorrhea; 1|i|one; 2|ii|two; 3|iii|three
"""

DISEASES = """
appendicitis|APPY|epityphlitis > appendix mass|appendicular abscess|appendicular perforation|burst appendix;
cholecystitis > gallbladder empyema;
acalculous cholecystitis|acalculus cholecystitis|noncalculous cholecystitis;
diverticulitis > peridiverticular abscess; pancreatitis; cholangitis|biliary sepsis;
cholelithiasis|gallstones|gallbladder stones > biliary colic; choledocholithiasis|bile duct stone|CBD stone;
primary sclerosing cholangitis|PSC; primary biliary cholangitis|primary biliary cirrhosis|PBC;
biliary atresia|extrahepatic ductopenia; gastroenteritis|stomach flu|AGE; small bowel obstruction|SBO;
bowel obstruction > SBO|LBO;
acute mesenteric ischemia|mesenteric ischemia|acute bowel ischemia|
mesenteric infarction > superior mesenteric artery embolism|superior mesenteric artery occlusion|SMA embolism|
SMA occlusion; gastroesophageal reflux disease|GERD|GORD|acid reflux|reflux esophagitis;
peptic ulcer disease|PUD > gastric ulcer|duodenal ulcer; gastric peptic ulcer|gastric ulcer;
perforated gastric peptic ulcer|perforated gastric ulcer|perforated peptic ulcer;
irritable bowel syndrome|IBS|spastic colon; inflammatory bowel disease|IBD > crohn disease|ulcerative colitis;
crohn disease|regional enteritis|regional ileitis|CD; ulcerative colitis|UC;
celiac disease|gluten sensitive enteropathy|celiac sprue; hemorrhoids|piles|hemorrhoidal disease;
c. difficile colitis|clostridium difficile|c difficile|c diff|pseudomembranous colitis|CDI|CDAD;
boerhaave syndrome|spontaneous esophageal rupture|spontaneous esophageal perforation|esophageal rupture;
mallory weiss tear|mallory weiss syndrome;
plummer vinson syndrome|paterson kelly syndrome|sideropenic dysphagia;
hirschsprung disease|aganglionic megacolon|aganglionosis; dumping syndrome|rapid gastric emptying;
adenomatous polyp|colon adenoma|colorectal adenoma > tubular adenoma|villous adenoma|tubulovillous adenoma;
colorectal cancer|CRC|bowel cancer > colon cancer|rectal cancer; hepatocellular carcinoma|HCC|hepatoma;
pancreatic adenocarcinoma|pancreatic cancer|PDAC;
fulminant hepatic failure|acute liver failure|ALF|FHF|fulminant hepatitis; acute hepatitis b|acute HBV;
hepatitis b|HBV; hepatitis c|HCV; hepatitis a|HAV;
active chronic hepatitis b infection|chronic hepatitis b|chronic HBV|CHB;
spontaneous bacterial peritonitis|SBP;
nonalcoholic fatty liver disease|NAFLD|MASLD > NASH|nonalcoholic steatohepatitis;
wilson disease|hepatolenticular degeneration; hemochromatosis|bronze diabetes;
myocardial infarction|heart attack|MI|AMI > STEMI|NSTEMI;
acute myocardial infarction|heart attack|AMI|acute MI > STEMI|NSTEMI;
st elevation myocardial infarction|STEMI; non-st elevation myocardial infarction|NSTEMI;
acute coronary syndrome|ACS > myocardial infarction|STEMI|NSTEMI|unstable angina;
coronary artery disease|ischemic heart disease|CAD|IHD;
heart failure|congestive heart failure|CHF|CCF|HF > HFREF|HFPEF|ADHF; atrial fibrillation|AF|AFIB|a fib;
paroxysmal atrial fibrillation|PAF|paroxysmal AF|paroxysmal AFIB|paroxysmal a fib|
intermittent atrial fibrillation; supraventricular tachycardia|SVT > AVNRT|PSVT; ventricular tachycardia|VT;
wolff parkinson white syndrome|WPW; complete heart block|third degree heart block|third degree av block;
aortic valve stenosis|aortic stenosis|AS; aortic regurgitation|aortic insufficiency|AR;
mitral regurgitation|mitral insufficiency|MR; mitral valve prolapse|mitral prolapse|MVP;
hypertrophic cardiomyopathy|HCM > HOCM|idiopathic hypertrophic subaortic stenosis; dilated cardiomyopathy|DCM;
takotsubo cardiomyopathy|takotsubo|stress cardiomyopathy|broken heart syndrome|apical ballooning;
cardiac tamponade|pericardial tamponade|tamponade;
cardiac contusion|myocardial contusion|blunt cardiac injury|blunt myocardial injury;
infective endocarditis|bacterial endocarditis|IE|SBE; atrial myxoma|cardiac myxoma;
atrial septal defect|ASD|interatrial communication; ventricular septal defect|VSD;
patent ductus arteriosus|PDA; tetralogy of fallot|TOF; coarctation of the aorta|coarctation|COA;
abdominal aortic aneurysm|AAA; aortic dissection|dissecting aortic aneurysm;
thoracic aortic rupture|traumatic aortic rupture|aortic transection|blunt aortic injury|
traumatic aortic injury|traumatic aortic disruption|BTAI; hypertension|high blood pressure|HTN;
peripheral artery disease|peripheral vascular disease|PAD|PVD;
femoropopliteal artery stenosis|femoropopliteal disease|femoral popliteal stenosis|
superficial femoral artery stenosis;
chronic venous insufficiency|venous insufficiency|chronic venous disease|venous stasis|CVI;
deep vein thrombosis|DVT; pulmonary embolism|pulmonary thromboembolism|PE;
giant cell arteritis|temporal arteritis|GCA;
vasovagal syncope|neurocardiogenic syncope|vasovagal episode|vasovagal attack|neurally mediated syncope|
common faint; situational syncope > micturition syncope|cough syncope|defecation syncope|swallow syncope;
kawasaki disease|mucocutaneous lymph node syndrome; thromboangiitis obliterans|buerger disease;
granulomatosis with polyangiitis|wegener granulomatosis|GPA; iga vasculitis|henoch schonlein purpura|HSP;
pneumonia > CAP|HAP|VAP|bronchopneumonia; community acquired pneumonia|CAP; asthma > status asthmaticus;
chronic obstructive pulmonary disease|COPD|chronic obstructive airway disease > emphysema|AECOPD;
tuberculosis|TB|PTB; acute respiratory distress syndrome|ARDS; obstructive sleep apnea|OSA;
cystic fibrosis|CF;
neonatal respiratory distress syndrome|respiratory distress syndrome|hyaline membrane disease|NRDS|RDS|IRDS|
surfactant deficiency; idiopathic pulmonary fibrosis|IPF; croup|laryngotracheobronchitis|laryngotracheitis;
pertussis|whooping cough; lung cancer|bronchogenic carcinoma|bronchial carcinoma > NSCLC|SCLC|pancoast tumor;
apical lung tumor|pancoast|superior sulcus tumor|apical lung cancer; silicosis|silica pneumoconiosis;
tracheobronchial rupture|tracheobronchial injury|tracheobronchial disruption > bronchial rupture|
tracheal rupture; influenza|flu; covid 19|covid|sars cov 2;
upper respiratory tract infection|common cold|URI|URTI; streptococcal pharyngitis|strep throat;
peritonsillar abscess|quinsy; acute otitis media|AOM; infectious mononucleosis|glandular fever|mono;
varicella|chickenpox; herpes zoster|shingles; measles|rubeola; rubella|german measles;
congenital rubella infection|CRS; erythema infectiosum|fifth disease|slapped cheek|parvovirus b19;
roseola infantum|roseola|exanthem subitum|exanthema subitum|sixth disease; hand foot and mouth disease|HFMD;
leprosy|hansen disease; lyme disease|borreliosis;
valley fever|coccidioidomycosis|coccidioides|coccidioidal pneumonia; histoplasmosis|histoplasma;
listeriosis|listeria; bacillus cereus infection|b cereus;
disseminated gonococcal infection|DGI|disseminated gonorrhea|gonococcemia|gonococcal arthritis;
human immunodeficiency virus|HIV > AIDS; cytomegalovirus retinitis|CMV retinitis;
pneumocystis pneumonia|PCP|PJP; sepsis|septicemia > septic shock|urosepsis; toxic shock syndrome|TSS;
rocky mountain spotted fever|RMSF; urinary tract infection|UTI > pyelonephritis|bacterial cystitis;
interstitial cystitis|bladder pain syndrome|painful bladder;
nephrolithiasis|kidney stone|urolithiasis|renal colic > ureteric stone|ureterolithiasis|ureteric colic;
acute kidney injury|acute renal failure|AKI|ARF;
chronic kidney disease|chronic kidney failure|chronic renal insufficiency|CKD|CRF > end stage renal disease|
ESRD|ESKD; acute interstitial nephritis|interstitial nephritis|tubulointerstitial nephritis|AIN;
acute tubular necrosis|ATN;
autosomal dominant polycystic kidney disease|ADPKD|adult polycystic kidney disease;
medullary sponge kidney|MSK;
membranous nephropathy|membranous glomerulonephritis|membranous glomerulopathy|MGN;
iga nephropathy|berger disease; minimal change disease|MCD|lipoid nephrosis|nil disease;
focal segmental glomerulosclerosis|FSGS; poststreptococcal glomerulonephritis|PSGN;
renal cell carcinoma|RCC|hypernephroma; wilms tumor|nephroblastoma;
benign prostatic hyperplasia|benign prostatic hypertrophy|BPH; testicular torsion|spermatic cord torsion;
ovarian torsion|adnexal torsion;
impaired erythropoietin production|erythropoietin deficiency|EPO deficiency|anemia of chronic kidney disease|
anemia of CKD|renal anemia; hemolytic uremic syndrome|HUS; thrombotic thrombocytopenic purpura|TTP;
immune thrombocytopenia|idiopathic thrombocytopenic purpura|immune thrombocytopenic purpura|ITP;
disseminated intravascular coagulation|DIC; heparin induced thrombocytopenia|HIT;
hemophilia > factor viii deficiency|factor ix deficiency|christmas disease;
hemophilia a|factor viii deficiency|factor 8 deficiency|classic hemophilia;
hemophilia b|factor ix deficiency|christmas disease; von willebrand disease|VWD;
glanzmann thrombasthenia|glanzmann disease; iron deficiency anemia|IDA;
sickle cell disease|sickle cell anemia|SCD; glucose 6 phosphate dehydrogenase deficiency|G6PD deficiency;
essential thrombocythemia|essential thrombocytosis|primary thrombocythemia|primary thrombocytosis|ET;
polycythemia vera|PV; acute lymphoblastic leukemia|acute lymphocytic leukemia|acute lymphoid leukemia|ALL;
acute myeloid leukemia|AML > acute promyelocytic leukemia|APL|APML; chronic myeloid leukemia|CML;
chronic lymphocytic leukemia|chronic lymphoid leukemia|CLL; diffuse large b-cell lymphoma|DLBCL;
hodgkin lymphoma|hodgkin disease; non-hodgkin lymphoma|NHL > DLBCL;
multiple myeloma|plasma cell myeloma|myeloma;
waldenstrom macroglobulinemia|waldenstrom|lymphoplasmacytic lymphoma|WM; chronic granulomatous disease|CGD;
severe combined immunodeficiency|SCID; serum sickness-like reaction|SSLR;
anaphylaxis|anaphylactic shock|anaphylactic reaction; diabetes mellitus|DM > T1DM|T2DM;
type 1 diabetes mellitus|type 1 diabetes|T1DM|T1D|IDDM;
type 2 diabetes mellitus|type 2 diabetes|T2DM|T2D|NIDDM; diabetic ketoacidosis|DKA;
hyperosmolar hyperglycemic state|HHS|HONK; hyperthyroidism|thyrotoxicosis > graves disease;
hypothyroidism|underactive thyroid > myxedema;
hashimoto thyroiditis|hashimoto disease|chronic lymphocytic thyroiditis;
silent thyroiditis|painless thyroiditis|subacute lymphocytic thyroiditis;
subacute granulomatous thyroiditis|de quervain thyroiditis; papillary carcinoma of the thyroid|PTC;
addison disease|primary adrenal insufficiency; cushing syndrome|hypercortisolism;
primary hyperaldosteronism|primary aldosteronism|conn syndrome; congenital adrenal hyperplasia|CAH;
syndrome of inappropriate antidiuretic hormone|SIADH;
multiple endocrine neoplasia type 1|MEN1|men 1|wermer syndrome;
polycystic ovary syndrome|PCOS|stein leventhal syndrome; aromatase deficiency|estrogen synthetase deficiency;
pelvic inflammatory disease|PID > salpingitis; ectopic pregnancy|extrauterine pregnancy > tubal pregnancy;
placental abruption|abruptio placentae; uterine fibroids|uterine leiomyoma|fibroids;
endometritis|endomyometritis; hydatidiform mole|molar pregnancy;
pseudocyesis|false pregnancy|phantom pregnancy|pseudopregnancy;
ruptured ovarian cyst > ruptured corpus luteum|ruptured follicular cyst; vaginal septum|septate vagina;
genitopelvic pain disorder|GPPPD > vaginismus; phyllodes tumor|cystosarcoma phyllodes|phylloides tumor;
physiological neonatal jaundice|physiological jaundice|physiological hyperbilirubinemia;
breast milk jaundice|human milk jaundice; intraventricular hemorrhage|IVH|germinal matrix hemorrhage;
necrotizing enterocolitis|NEC; down syndrome|trisomy 21; erythema toxicum|ETN;
hair tourniquet syndrome|hair thread tourniquet;
normal behavior|normal development|age appropriate behavior|normal variant;
stroke|cerebrovascular accident|CVA > cerebral infarction; transient ischemic attack|TIA|mini stroke;
subarachnoid hemorrhage|SAH; subdural hematoma|subdural hemorrhage|SDH;
epidural hematoma|extradural hematoma|EDH; multiple sclerosis|MS;
amyotrophic lateral sclerosis|ALS|lou gehrig disease|motor neuron disease;
guillain barre syndrome|GBS|AIDP|acute inflammatory demyelinating polyneuropathy;
myasthenia gravis|myasthenia|MG; lambert eaton syndrome|LEMS;
parkinson disease|paralysis agitans|idiopathic parkinsonism|PD; huntington disease|HD;
multiple system atrophy|multisystem atrophy|MSA|shy drager syndrome;
frontotemporal dementia|FTD|BVFTD|pick disease|frontotemporal lobar degeneration|
frontotemporal neurocognitive disorder; alzheimer disease|AD; lewy body dementia|DLB|LBD;
normal pressure hydrocephalus|NPH; idiopathic intracranial hypertension|pseudotumor cerebri|IIH;
progressive multifocal leukoencephalopathy|progressive multifocal encephalopathy|PML;
creutzfeldt jakob disease|CJD;
complex partial seizure|focal impaired awareness seizure|focal seizure with impaired awareness|
complex partial epilepsy|focal dyscognitive seizure|psychomotor seizure|FIAS > temporal lobe epilepsy|
temporal lobe seizure; absence seizure|petit mal|absence epilepsy; trigeminal neuralgia|tic douloureux;
bell palsy|idiopathic facial palsy;
benign paroxysmal positional vertigo|benign positional vertigo|BPPV|canalithiasis;
meniere disease|endolymphatic hydrops; labyrinthitis|otitis interna; vestibular schwannoma|acoustic neuroma;
syringomyelia|syrinx; carpal tunnel syndrome|CTS; neuroleptic malignant syndrome|NMS;
serotonin syndrome|serotonin toxicity; central retinal artery occlusion|CRAO;
central retinal vein occlusion|CRVO; pseudomonas keratitis|pseudomonal keratitis|pseudomonas corneal ulcer;
major depressive disorder|major depression|MDD|clinical depression|unipolar depression|
major depressive episode; bipolar disorder|manic depression; generalized anxiety disorder|GAD;
posttraumatic stress disorder|PTSD; obsessive compulsive disorder|OCD;
attention deficit hyperactivity disorder|ADHD; autism spectrum disorder|autism|ASD;
borderline personality disorder|BPD|emotionally unstable personality|EUPD; oppositional defiant disorder|ODD;
somatization disorder|somatic symptom disorder|somatisation disorder|briquet syndrome;
conversion disorder|functional neurological disorder|FND; factitious disorder|munchausen syndrome;
illness anxiety disorder|hypochondriasis; brief psychotic disorder|brief reactive psychosis;
advanced sleep phase disorder|ASPS|ASPD|ASWPD; nightmare disorder|dream anxiety disorder; akathisia|acathisia;
lisdexamfetamine intoxication|amphetamine intoxication|stimulant intoxication;
exertional heat stroke|heat stroke|EHS;
osteoarthritis|osteoarthrosis|degenerative joint disease|degenerative arthritis|OA|DJD > gonarthrosis|
coxarthrosis; rheumatoid arthritis|RA; psoriatic arthritis|psoriatic arthropathy|PSA;
reactive arthritis|reiter syndrome; ankylosing spondylitis|AS; gout|gouty arthritis > podagra;
pseudogout|calcium pyrophosphate deposition|CPPD; systemic lupus erythematosus|lupus|SLE;
systemic sclerosis|scleroderma; polymyalgia rheumatica|PMR; adhesive capsulitis|frozen shoulder;
lateral epicondylitis|tennis elbow;
de quervain tenosynovitis|de quervain tendinopathy|de quervain tendinitis|de quervain tendonitis|
radial styloid tenosynovitis;
pes anserine bursitis|anserine bursitis|pes anserinus bursitis|pes anserinus syndrome;
disc herniation|slipped disc|prolapsed disc|disc prolapse|herniated nucleus pulposus|disc rupture|HNP;
spinal stenosis|lumbar stenosis|LSS; legg calve perthes disease|perthes disease|LCPD;
slipped capital femoral epiphysis|SCFE|SUFE; osteoclastoma|giant cell tumor; ewing sarcoma|ewing tumor;
osteosarcoma|osteogenic sarcoma; polyostotic fibrous dysplasia > mccune albright syndrome;
temporomandibular joint dysfunction|temporomandibular disorder|TMJ|TMD|TMJD;
rupture of the flexor digitorum profundus tendon at its point of insertion|jersey finger|
flexor digitorum profundus avulsion|flexor digitorum profundus rupture|FDP avulsion|FDP rupture;
eczematous dermatitis|eczema > atopic dermatitis; atopic dermatitis|atopic eczema; urticaria|hives;
seborrheic dermatitis|seborrheic eczema > cradle cap; seborrheic keratosis|seborrheic wart|senile wart;
actinic keratosis|solar keratosis|senile keratosis|AK;
bowen disease|squamous cell carcinoma in situ|SCC in situ|SCCIS; squamous cell carcinoma|SCC|CSCC;
basal cell carcinoma|BCC|rodent ulcer; malignant melanoma|melanoma;
dermatofibroma|benign fibrous histiocytoma;
epidermoid cyst|epidermal inclusion cyst|epidermal cyst|sebaceous cyst|infundibular cyst;
stevens johnson syndrome|SJS; toxic epidermal necrolysis|TEN|lyell syndrome; tinea cruris|jock itch;
tinea pedis|athlete foot; tinea corporis|ringworm; tinea versicolor|pityriasis versicolor;
molluscum contagiosum|molluscum; bed bug bite|bed bug|cimicosis|cimex; pemphigus vulgaris|PV;
lichen sclerosus|lichen sclerosis|balanitis xerotica obliterans; pyoderma gangrenosum|PG
"""

# Each holds the name of a disease that it is not.
LOOKALIKES = (
    r"meckel\W*s? diverticul\w+|wolff\W+parkinson\W+white|parkinson\W+plus|cardiac asthma|heat ?stroke"
    r"|(?:acute|adult) respiratory distress|(?:pulmonary(?: arterial)?|portal|intracranial"
    r"|ocular) hypertension"
    r"|diabetes insipidus|latent (?:tuberculosis|tb)|stomach flu|german measles|compulsive personality"
    r"|(?:ha?emophilus|para\W?)\s*influenzae?|lupus (?:vulgaris|pernio|anticoagulant)|(?:biliary"
    r"|neonatal) sepsis"
    r"|chronic mesenteric ischa?emia|(?:sub|supra)\W?(?:valv\w+ )?aortic stenosis"
    r"|munchausen\W*s? (?:\w+ )?by proxy"
    r"|sclerosing cholangitis|primary biliary cholangitis|varicella\W+zoster(?: virus)? reactivation"
    r"|pseudo[ -]\w+|malignant fibrous histiocytoma|tenosynovial giant cell tumou?r|subcutaneous emphysema"
    r"|niemann\W+pick|(?:classic|nonexertional) heat ?stroke|chronic (?:tubulo)?interstitial nephritis"
    r"|(?:append\w+|pancrea(?:s|tic)|gall ?bladder) (?:cancer|tumou?r|\w*carcinoma|neoplasm|mucocele)"
)
