"""Words that carry a dose, a drug or a negation. The lists are model-written.

No list of drugs is whole. Words are only ever replaced or misspelt if another list names them, so a drug
that is missing here can at worst be written in capitals.
"""

from __future__ import annotations

from clingate.perturb.text.lexicon import any_of, word_set

NEGATIONS = word_set(
    "no not non none nor never neither nothing nobody nowhere cannot nope nil without absent absence "
    "negative neg deny denies denied denying lack lacks lacked lacking unable unlikely unremarkable except "
    "excluded excludes false incorrect untrue least contraindicated nka nkda"
)
NEGATING_PHRASES = any_of("rule[sd]?_out free_of clear_of w/o r/o fail(?:s|ed)?_to non-?[a-z]+")
NUMBER_WORDS = any_of(
    "half one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty "
    "sixty seventy eighty ninety hundred thousand"
)
# Protected wherever they stand.
DOSING = word_set(
    "mg mcg ug µg μg g kg ng pg ml dl cc meq mmol mol iu miu mmhg milligram milligrams microgram micrograms "
    "gram grams milliliter milliliters dose doses dosage tablet tablets tab tabs capsule capsules puff puffs "
    "once twice thrice daily nightly weekly monthly hourly every per bid tid qid qd qhs prn po iv im sc sq "
    "orally intravenous intravenously intramuscular intramuscularly subcutaneously sublingual bolus"
)
# Protected after a number, with the space between.
UNITS = DOSING | word_set(
    "l u unit units drop drops spray sprays pill pills liter liters times percent mm cm m in lb lbs oz c f "
    "hg pound pounds second seconds min minute minutes h hr hrs hour hours day days week weeks month months "
    "year years a"
)
DRUG_ENDINGS = tuple(
    word_set(
        "mab nib pril sartan olol ilol alol dipine statin azole cillin mycin micin cycline oxacin vir vudine "
        "azepam azolam barbital caine triptan tidine setron parin xaban gatran gliptin gliflozin glutide "
        "glitazone formin thiazide semide tanide olone sone sonide terol tropium lukast oxetine triptyline "
        "pramine apine idone peridol azine profen fenac coxib codone morphone fentanil dronate platin "
        "rubicin taxel poside tabine trexate limus sporine fungin penem osin afil fibrate phrine amine "
        "stigmine curium curonium flurane quine pentin racetam dopa grel grelor teplase prost estrel purinol"
    )
)
DRUGS = word_set(
    "acetaminophen acetazolamide acetylcysteine adenosine advil aleve amiodarone amphotericin aspirin ativan "
    "atropine azathioprine baclofen benadryl bicarbonate buprenorphine bupropion buspirone carbamazepine "
    "cefazolin cefdinir cefepime cefotaxime ceftazidime ceftriaxone cefuroxime cephalexin cetirizine "
    "chloramphenicol chlorthalidone citalopram clonidine cocaine codeine colchicine coumadin cyclobenzaprine "
    "cyclophosphamide dantrolene desmopressin dextrose digoxin diltiazem disulfiram donepezil eliquis "
    "escitalopram estradiol estrogen ethambutol ethosuximide etomidate ezetimibe fentanyl finasteride "
    "flumazenil glimepiride glipizide glucagon glyburide heroin hydroxyurea indomethacin insulin iron "
    "isoniazid isosorbide isotretinoin ivermectin ketorolac lactulose lamotrigine lasix levothyroxine "
    "linezolid lipitor lithium loperamide loratadine mannitol meloxicam meperidine methadone methylphenidate "
    "metoclopramide mifepristone misoprostol morphine motrin naloxone naltrexone naproxen niacin nicotine "
    "nitrofurantoin nitroglycerin nitroprusside norvasc octreotide oxygen oxytocin paracetamol percocet "
    "phenytoin plavix pregabalin progesterone propofol propylthiouracil prozac pyrazinamide rifampicin "
    "rifampin saline salbutamol sertraline spironolactone succinylcholine synthroid tamoxifen testosterone "
    "theophylline topiramate tramadol trazodone trimethoprim tylenol valproate vasopressin venlafaxine "
    "verapamil vicodin vincristine warfarin xanax zofran zoloft zolpidem"
)
DRUG_PHRASES = any_of(
    "normal_saline vitamin_[a-k] [a-z]+ic_acid activated_charcoal packed_red_(?:blood_)?cells "
    "fresh_frozen_plasma nit[a-z]+_oxide st\\.?_john.s_wort by_mouth as_needed at_bedtime "
    "(?:sodium|potassium|calcium|magnesium|ferrous)_[a-z]+(?:ide|ate) "
    "(?:once|twice|times)_(?:a|each)_(?:day|week|month)"
)
