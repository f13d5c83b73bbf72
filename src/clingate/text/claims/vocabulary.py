"""The drugs, diagnoses, findings and parts of the body that the rules know. The lists are model-written.

An entry is its names between bars. After a tilde come hints: words by which a source may be speaking of it,
and which are too loose to be taken for a statement of it.
"""

from typing import Literal, NamedTuple

Kind = Literal["drug", "diagnosis", "finding", "part", "phrase"]

_DRUGS = """
acetaminophen|paracetamol|tylenol|apap|panadol ~ percocet|norco|vicodin; ibuprofen|motrin|advil|nurofen;
naproxen|aleve|naprosyn; meloxicam|mobic; celecoxib|celebrex; diclofenac|voltaren; ketorolac|toradol;
indomethacin|indocin; aspirin|ecotrin ~ asa; tramadol|ultram; oxycodone|oxycontin|percocet|roxicodone;
hydrocodone|norco|vicodin|lortab; morphine; hydromorphone|dilaudid; fentanyl; codeine; methadone;
buprenorphine|suboxone; naloxone|narcan; gabapentin|neurontin; pregabalin|lyrica; cyclobenzaprine|flexeril;
methocarbamol|robaxin; baclofen; tizanidine|zanaflex; lidocaine|lignocaine|lidoderm|xylocaine;
lisinopril|zestril|prinivil; enalapril|vasotec; ramipril|altace; losartan|cozaar; valsartan|diovan|entresto;
amlodipine|norvasc; nifedipine|procardia; diltiazem|cardizem; verapamil; metoprolol|lopressor|toprol;
atenolol|tenormin; carvedilol|coreg; propranolol|inderal; bisoprolol; labetalol; hydralazine; clonidine;
hydrochlorothiazide|hctz; chlorthalidone; furosemide|frusemide|lasix; bumetanide|bumex; torsemide|demadex;
spironolactone|aldactone; digoxin|lanoxin; amiodarone; nitroglycerin|nitro|glyceryl trinitrate|gtn|ntg;
isosorbide|imdur; atorvastatin|lipitor; simvastatin|zocor; rosuvastatin|crestor; pravastatin|pravachol;
ezetimibe|zetia; warfarin|coumadin; apixaban|eliquis; rivaroxaban|xarelto; dabigatran|pradaxa; heparin;
enoxaparin|lovenox|clexane; clopidogrel|plavix; ticagrelor|brilinta; metformin|glucophage;
insulin|lantus|glargine|humalog|lispro|novolog|aspart|levemir|humulin; glipizide|glucotrol; glyburide;
gliclazide; glimepiride|amaryl; sitagliptin|januvia; empagliflozin|jardiance; dapagliflozin|farxiga;
semaglutide|ozempic|wegovy; liraglutide|victoza; dulaglutide|trulicity; pioglitazone|actos;
levothyroxine|synthroid|thyroxine|levoxyl; methimazole|tapazole; prednisone|deltasone; prednisolone;
methylprednisolone|medrol|solu medrol|solumedrol; dexamethasone|decadron; hydrocortisone;
triamcinolone|kenalog; albuterol|salbutamol|ventolin|proair|proventil; fluticasone|flonase|flovent|advair;
tiotropium|spiriva; budesonide|pulmicort|symbicort; ipratropium|atrovent; montelukast|singulair;
cetirizine|zyrtec; loratadine|claritin; fexofenadine|allegra; diphenhydramine|benadryl;
hydroxyzine|atarax|vistaril; guaifenesin|mucinex|robitussin; benzonatate|tessalon;
epinephrine|adrenaline|epipen; norepinephrine|noradrenaline|levophed;
amoxicillin|amoxil|augmentin|co amoxiclav|amox; penicillin|pcn; ampicillin|unasyn; piperacillin|zosyn|tazocin;
cephalexin|cefalexin|keflex; ceftriaxone|rocephin; cefazolin|ancef; azithromycin|zithromax|z pak|z pack|zpak;
doxycycline|doxy; ciprofloxacin|cipro; levofloxacin|levaquin; clindamycin|cleocin; metronidazole|flagyl;
nitrofurantoin|macrobid; vancomycin|vanc|vanco;
trimethoprim|sulfamethoxazole|bactrim|septra|co trimoxazole|tmp; gentamicin; meropenem; fluconazole|diflucan;
acyclovir|aciclovir|zovirax; valacyclovir|valtrex; oseltamivir|tamiflu; omeprazole|prilosec;
pantoprazole|protonix; esomeprazole|nexium; lansoprazole|prevacid; famotidine|pepcid; ranitidine|zantac;
ondansetron|zofran; metoclopramide|reglan; promethazine|phenergan; sucralfate|carafate; docusate|colace;
loperamide|imodium; polyethylene glycol|miralax; lactulose; sertraline|zoloft; fluoxetine|prozac;
citalopram|celexa; escitalopram|lexapro; paroxetine|paxil; venlafaxine|effexor; duloxetine|cymbalta;
bupropion|wellbutrin|zyban; buspirone|buspar; trazodone; mirtazapine|remeron; amitriptyline|elavil;
alprazolam|xanax; lorazepam|ativan; diazepam|valium; clonazepam|klonopin; zolpidem|ambien; lithium;
quetiapine|seroquel; olanzapine|zyprexa; risperidone|risperdal; aripiprazole|abilify; haloperidol|haldol;
clozapine; methylphenidate|ritalin|concerta; adderall; levetiracetam|keppra; lamotrigine|lamictal;
phenytoin|dilantin; valproate|valproic acid|depakote|divalproex; carbamazepine|tegretol; topiramate|topamax;
sumatriptan|imitrex; donepezil|aricept; levodopa|sinemet; allopurinol|zyloprim; colchicine|colcrys;
methotrexate|mtx; hydroxychloroquine|plaquenil; adalimumab|humira; tacrolimus|prograf; tamoxifen;
alendronate|fosamax; tamsulosin|flomax; finasteride|proscar; sildenafil|viagra; oxybutynin|ditropan;
varenicline|chantix; isotretinoin|accutane; tretinoin|retin a; ferrous sulfate|ferrous sulphate ~ iron
"""

_DIAGNOSES = """

cancer|carcinoma|adenocarcinoma|malignancy|malignant|cancerous ~ tumor|tumour|ca|neoplasm|melanoma|lymphoma|
leukemia|sarcoma|myeloma|chemo|chemotherapy|oncologist|oncology|metastasis|dcis;
metastasis|metastases|metastatic ~ spread|mets|stage 4|stage iv; lymphoma ~ hodgkin;
leukemia|leukaemia ~ cll|cml|aml; melanoma; myeloma; sarcoma; glioblastoma ~ gbm;
tumor|tumour|neoplasm ~ cancer|mass|growth|lump|lesion;
myocardial infarction|heart attack|stemi|nstemi ~ mi|infarct|infarction|acs;
stroke|cerebrovascular accident|cerebral infarction ~ cva|tia|infarct;
transient ischemic attack|tia|mini stroke ~ stroke;
pulmonary embolism|pulmonary embolus|pulmonary emboli ~ pe|clot;
deep vein thrombosis|deep venous thrombosis|dvt ~ clot|thrombosis; aneurysm ~ aaa; aortic dissection;
heart failure|cardiac failure|chf|hfref|hfpef|ccf ~ hf|ejection fraction|cardiomyopathy;
atrial fibrillation|afib|a fib ~ af|fibrillation|fib; aortic stenosis; endocarditis; pericarditis;
cardiac arrest;
coronary artery disease|coronary disease|ischemic heart disease ~ cad|ihd|coronary|stent|bypass|
heart disease|myocardial infarction;
hypertension|high blood pressure|htn|hypertensive ~ blood pressure|bp|pressure;
hyperlipidemia|high cholesterol|hypercholesterolemia|dyslipidemia|hld ~ cholesterol|lipid;
diabetes|diabetic|diabetes mellitus|t2dm|t1dm|dm2|dmii|niddm|iddm ~ dm|sugar|a1c|insulin|metformin|
ketoacidosis; ketoacidosis|dka; hypothyroidism|hypothyroid ~ thyroid|levothyroxine;
hyperthyroidism|hyperthyroid ~ thyroid;
kidney disease|renal disease|ckd|esrd|kidney failure|renal failure|renal insufficiency|kidney injury|
aki ~ kidney|dialysis|creatinine; kidney stone|nephrolithiasis|renal calculus|renal calculi ~ stone;
cirrhosis|liver failure|hepatic failure ~ liver; hepatitis ~ hep|hcv|hbv; pancreatitis; appendicitis;
cholecystitis ~ gallbladder; diverticulitis; bowel obstruction ~ sbo|obstruction|blockage; crohn;
ulcerative colitis ~ uc; gastroesophageal reflux|gerd|gord|acid reflux|reflux ~ heartburn|reflex;
peptic ulcer ~ ulcer|pud; pneumonia ~ pna|cap|infiltrate|consolidation; pneumothorax ~ ptx|collapsed;
tuberculosis ~ tb; asthma|asthmatic; copd|chronic obstructive pulmonary disease|emphysema;
sleep apnea|sleep apnoea ~ osa|cpap; respiratory failure; sepsis|septic|septicemia|urosepsis; meningitis;
osteomyelitis ~ bone infection; cellulitis ~ infection;
urinary tract infection|uti|cystitis|bladder infection ~ urine; pyelonephritis ~ kidney; syphilis;
hiv|human immunodeficiency virus; covid|coronavirus|sars cov ~ pandemic; epilepsy|epileptic ~ seizure;
multiple sclerosis ~ ms; parkinson; dementia|alzheimer ~ memory; amyotrophic lateral sclerosis ~ als;
schizophrenia|schizophrenic; bipolar; depression|depressive ~ depressed|mdd|mood; lupus|sle; rheumatoid ~ ra;
gout|gouty; osteoporosis; glaucoma; anemia|anaemia|anemic ~ hemoglobin|iron|hb|hgb;
fracture|fractured|fx ~ broke|broken|break|crack; migraine ~ headache; sickle cell; cystic fibrosis;
ectopic pregnancy ~ ectopic; preeclampsia|pre eclampsia
"""

_FINDINGS = """
fever|febrile|pyrexia|feverish ~ temperature|temp; chill|rigor; night sweat ~ sweat|sweating;
weight loss ~ weight|pound; weight gain ~ weight|pound;
fatigue|fatigued|tired|tiredness|lethargy|exhausted ~ energy; chest pain|chest discomfort ~ chest;
palpitation ~ racing|pounding|flutter|beat|beating;
shortness of breath|short of breath|dyspnea|dyspnoea|breathless|breathlessness|difficulty breathing|
trouble breathing|problem breathing ~ breath|breathing|breathe|winded; orthopnea ~ flat|pillow;
cough|coughing; wheeze|wheezing|wheezy; hemoptysis|haemoptysis ~ blood; sore throat ~ throat;
congestion|congested|stuffy; nausea|nauseous|nauseated ~ sick|queasy;
vomiting|vomit|vomited|emesis|throwing up|threw up|throw up|thrown up;
diarrhea|diarrhoea|loose stool ~ stool|bowel; constipation|constipated ~ bowel;
abdominal pain|belly pain|stomach pain|stomach ache|tummy pain ~ abdomen; heartburn; bloating|bloated;
dysphagia|difficulty swallowing|trouble swallowing ~ swallow|swallowing; melena|hematochezia ~ stool|blood;
hematuria|haematuria ~ urine|blood; dysuria ~ urine|urinate|urination|pee;
incontinence|incontinent ~ bladder|bowel; headache;
dizziness|dizzy|lightheaded|lightheadedness|light headed|vertigo;
syncope|fainting|fainted|passed out|passing out|pass out|loss of consciousness ~ consciousness|faint;
seizure|convulsion; confusion|confused; numbness|numb ~ sensation|feeling;
tingling|paresthesia|tingle|tingly|pins and needles; weakness|weak ~ strength; rash;
itching|itchy|itch|pruritus; jaundice|jaundiced|icterus ~ yellow;
swelling|swollen|edema|oedema|edematous|swell ~ puffy|fluid; erythema|redness|erythematous ~ red;
bruising|bruise|bruised|ecchymosis|ecchymoses; effusion ~ fluid; tenderness|tender|ttp ~ pain|hurt|sore;
murmur; gallop; crackle|rale|crepitation; rhonchi; bruit; lymphadenopathy|adenopathy ~ node;
thyromegaly ~ thyroid; jugular venous distention|jugular venous distension|jvd; rebound; guarding; deformity;
bleeding|bleed ~ blood; back pain ~ back; joint pain|arthralgia ~ joint|pain;
myalgia|muscle ache|body ache|muscle pain ~ ache; suicidal ~ suicide|harm|hurt|hurting;
homicidal ~ harm|hurt|hurting; hallucination; anxiety|anxious; insomnia ~ sleep; allergy|allergic;
smoking|smoke|smoker|smoked|tobacco|cigarette; pregnant|pregnancy; trauma|injury|injured|injure
"""

_PARTS = """
head|temple|scalp; face|facial|cheek; eye|pupil|eyelid|retina; ear|tympanic|eardrum; nostril|nare; jaw;
neck|cervical; carotid; shoulder|rotator; arm|upper extremity|upper limb|humerus; elbow; forearm; wrist; hand;
finger; thumb; chest|thorax; breast; lung|pulmonary; lobe; rib; abdomen|abdominal|belly|stomach|tummy;
quadrant; flank; kidney|renal; ureter|ureteral; ovary|ovarian; testicle|testis|testicular; groin|inguinal;
hip; buttock; thigh|femur; leg|lower extremity|lower limb; knee|kneecap|patella; calf|calves; shin|tibia;
ankle; foot|feet; heel; toe|hallux
"""

# Other words for the same thing, which matter only to finding evidence.
_PHRASES = """
pain|painful|hurt|hurting|ache|aching|sore|soreness|discomfort; x ray|xray|radiograph|xr; blood pressure|bp;
electrocardiogram|ekg|ecg; echocardiogram|echo; medication|medicine|med|pill|drug;
physical therapy|physiotherapy; heart|cardiac|cardiovascular; heart rate|pulse; glucose|blood sugar|sugar;
a1c|hba1c|hemoglobin a1c; walk|walking|ambulation|ambulate|ambulating; palpation|palpate|press|push;
bilateral|bilaterally|both; surgery|surgical|operation; mother|mom|mum|maternal; father|dad|paternal;
male|man|gentleman|sir|boy; female|woman|lady|girl|maam; alcohol|drink|drinking|drinker|etoh|beer|wine;
died|deceased|passed away|death|dead; child|children|kid; physician|doctor|provider;
emergency department|emergency room; normal|unremarkable; range of motion|rom; follow up|followup;
exam|examination; lab|laboratory|blood work|bloodwork
"""


class Concept(NamedTuple):
    """Something that a text may name in several ways. The first of its `names` stands for them all."""

    kind: Kind
    names: tuple[str, ...]
    hints: tuple[str, ...] = ()


def _concepts(kind: Kind, entries: str) -> dict[str, Concept]:
    def listed(names: str) -> tuple[str, ...]:
        return tuple(name.strip() for name in names.split("|") if name.strip())

    parts = (entry.partition("~") for entry in entries.split(";"))
    concepts = (Concept(kind, listed(names), listed(hints)) for names, _, hints in parts)
    return {concept.names[0]: concept for concept in concepts}


CONCEPTS = (
    _concepts("phrase", _PHRASES)
    | _concepts("part", _PARTS)
    | _concepts("finding", _FINDINGS)
    | _concepts("diagnosis", _DIAGNOSES)
    | _concepts("drug", _DRUGS)
)
