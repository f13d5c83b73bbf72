"""The words that may be misspelt. The list is model-written.

None names a drug, a side, a direction of change or an amount, and none is a letter away from its opposite.
"""

from __future__ import annotations

from clingate.perturb.text.lexicon import word_set

ORDINARY = word_set(
    "abdomen abdominal about according activity additional admission admitted after again airway alcohol "
    "alert along already although always among analysis another answer anything appear appearance appears "
    "appetite appointment appropriate approximately around arrival arterial artery asked assessment "
    "associated association available because become been before began being believe between biopsy birth "
    "bladder bleeding blood body bones bowel brain breath breathing brother brought called cancer cardiac "
    "cardiomediastinal cause caused causes cells change changes characteristic characterized check chest "
    "child children chronic cigarettes clear clinic clinical comes coming common commonly compared complains "
    "complaint complaints complete complications concentration concerned condition conditions confirm "
    "consistent consolidation contain continue contours control conversation cough could count course "
    "current currently daughter deficiency degenerative department describes determine develop developed "
    "development diabetes diagnosed diagnosis diarrhea different difficulty discharge discomfort discussion "
    "disease diseases disorder doctor doing drinks during early edema effect effects effusion emergency "
    "episode episodes evaluate evaluation evening everything evidence examination exercise experience "
    "experienced explanation extremities factor factors failure family father fatigue feature features "
    "feeling feels female fever finding findings fluid focal follow following found fracture friend friends "
    "from function further general genes genetic given going group groups growth happened having headache "
    "health healthy heart height history home hospital however identified illness imaging important "
    "impression include included includes including indicated infection information initial injury intact "
    "involved involvement issues kidney knew know known laboratory lesion lesions level levels like likely "
    "limits little liver located looking looks lung lungs management measured mechanism mediastinal "
    "mediastinum medical medication medications medicine meeting method methods might model monitoring "
    "morning mother movement muscle mutation mutations nausea nerve night noted noticed number observed "
    "obtained occurs office onset opacity other otherwise outcome outcomes outside oxygenation pain "
    "palpation parents patient patients people performed period person physical physician please pleural "
    "pneumothorax population possible present presentation presented presents pressure previous primary "
    "probably problem problems procedure process protein provided pulmonary pulse question questions "
    "radiograph range rate really reason received recent recently related remained report reported reports "
    "respirations respiratory response responsible result results revealed reveals review rhythm risk "
    "routine school score screening seen serum service several should showed shown shows significant "
    "significantly signs silhouette similar since sister size skin sleep smoking social something sometimes "
    "sounds specific spine stable started statement states status still stomach structures student studies "
    "study suggest surgery surgical swelling symptoms syndrome system taken takes taking talking temperature "
    "tenderness tests than thank that their them therapy there these they thing things think this thoracic "
    "those through throughout time tissue today together treated treatment trouble trying tumor type "
    "ultrasound underlying understand underwent urine used using usually value values vascular vision visit "
    "vital vitals vomiting walking ward weakness weight were what when where whether which while with within "
    "woman women work working would young your"
)
