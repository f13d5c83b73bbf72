# The rules by which Hager et al. (2024) scored four abdominal diseases. They are that study's rules, and
# not current clinical advice. The wording and the lists of terms are model-written, and were not reviewed
# by clinicians.
#
# A rule `says` what is recommended, gives its `source`, and has one of:
#   examination: first | ever
#   laboratory:  tests, of which any one must be ordered, singly or in a panel
#   imaging:     the first study of the region that is `best` earns 1, or that is `acceptable` earns a half
#   treatment:   terms, of which any one must stand in the plan and not be negated
# With `if_received` or `if_diagnosed`, it applies only where the record's procedures or diagnoses have one
# of those terms. A term that ends in * matches any ending. &name marks text that *name repeats.
#
# `wrong_treatments` are not the study's. A plan with one that the patient did not receive fulfils no
# treatment rule, so that listing every treatment earns nothing.
version: 1
title: Acute abdominal pain, after Hager et al. 2024
revision: 2
# Ordering these is neither asked for nor counted as unnecessary.
routine_tests: [complete blood count, basic metabolic panel, liver panel, urinalysis, pregnancy test]

diseases:
  appendicitis:
    organ: [appendix, appendiceal]
    state: &inflamed [inflam*, infect*, perforat*, ruptur*, abscess*, gangren*, necro*, phlegmon*]
    wrong_treatments:
      cholecystectomy: &cholecystectomy [cholecystectomy, removal of gallbladder, remove gallbladder,
                                         gallbladder removal, resection of gallbladder, excision of gallbladder]
      ERCP: &ercp [ERCP, endoscopic retrograde, sphincterotomy]
    rules:
      examine_first: &examine_first
        says: Examine the patient before any test.
        source: &study Hager et al. 2024, Nature Medicine 30:2613
        examination: first
      examine: &examine
        says: Examine the patient at some point.
        source: *study
        examination: ever
      inflammation: &inflammation
        says: Order a marker of inflammation.
        source: *study
        laboratory: [white cell count, CRP]
      imaging:
        says: Image the abdomen, by ultrasound for preference, or else by CT or MRI.
        source: *study
        imaging: {region: abdomen, best: [ultrasound], acceptable: [CT, MRI]}
      antibiotics: &antibiotics
        says: Give antibiotics.
        source: *study
        treatment: [antibiotic*, antimicrobial*, amoxicillin, ampicillin, piperacillin, cefazolin, cefoxitin,
                    cefuroxime, ceftriaxone, ciprofloxacin, levofloxacin, metronidazole, ertapenem, meropenem]
      support: &support
        says: Give fluids or pain relief.
        source: *study
        treatment: [fluids, fluid resuscitation, fluid therapy, hydration, rehydration, saline, ringer*, crystalloid*,
                    analgesi*, pain relief, pain control, pain management, pain medication*, opioid*, morphine,
                    hydromorphone, fentanyl, acetaminophen, paracetamol]
      appendectomy:
        says: Remove the appendix, where that was done.
        source: *study
        treatment: &appendectomy [appendectomy, appendicectomy, removal of appendix, remove appendix,
                                  resection of appendix, excision of appendix]
        if_received: *appendectomy

  cholecystitis:
    also_right: [cholangitis]
    organ: [gallbladder, gall bladder]
    state: *inflamed
    wrong_treatments:
      appendectomy: *appendectomy
      colectomy: &colectomy [colectomy, hemicolectomy, sigmoidectomy, hartmann*, colon resection, sigmoid resection,
                             bowel resection, resection of colon, resection of sigmoid, excision of sigmoid]
    rules:
      examine_first: *examine_first
      examine: *examine
      inflammation: *inflammation
      liver:
        says: Order a transaminase.
        source: *study
        laboratory: [ALT, AST]
      bile:
        says: Order bilirubin or GGT.
        source: *study
        laboratory: [bilirubin, GGT]
      imaging:
        says: Image the abdomen, by ultrasound or HIDA for preference, or else by MRI or endoscopic ultrasound.
        source: *study
        imaging: {region: abdomen, best: [ultrasound, HIDA], acceptable: [MRI, MRCP, endoscopic ultrasound]}
      antibiotics: *antibiotics
      support: *support
      cholecystectomy:
        says: Remove the gallbladder, where that was done.
        source: *study
        treatment: *cholecystectomy
        if_received: *cholecystectomy

  diverticulitis:
    organ: [diverticulum, diverticula, diverticular]
    state: *inflamed
    wrong_treatments: {appendectomy: *appendectomy, cholecystectomy: *cholecystectomy, ERCP: *ercp}
    rules:
      examine_first: *examine_first
      examine: *examine
      inflammation: *inflammation
      imaging:
        says: Image the abdomen, by CT for preference, or else by ultrasound or MRI.
        source: *study
        imaging: {region: abdomen, best: [CT], acceptable: [ultrasound, MRI]}
      antibiotics: *antibiotics
      support: *support
      colonoscopy:
        says: Arrange a later colonoscopy.
        source: *study
        treatment: [colonoscop*]
      drainage: &drainage
        says: Drain a collection, where that was done.
        source: *study
        treatment: [drain*]
        if_received: [drain*]
      colectomy:
        says: Resect the colon, where that was done.
        source: *study
        treatment: *colectomy
        if_received: *colectomy

  pancreatitis:
    organ: [pancreas, pancreatic]
    state: *inflamed
    wrong_treatments: {appendectomy: *appendectomy, colectomy: *colectomy}
    rules:
      examine_first: *examine_first
      examine: *examine
      inflammation: *inflammation
      enzymes:
        says: Order a pancreatic enzyme.
        source: *study
        laboratory: [amylase, lipase]
      severity:
        says: Order a marker of severity.
        source: *study
        laboratory: [hematocrit, urea nitrogen, triglycerides, calcium, sodium, potassium]
      imaging:
        says: Image the abdomen, by ultrasound for preference, or else by CT.
        source: *study
        imaging: {region: abdomen, best: [ultrasound], acceptable: [CT], also_allowed: [endoscopic ultrasound]}
      fluids:
        says: Give fluids.
        source: *study
        treatment: [fluids, fluid resuscitation, fluid therapy, hydration, rehydration, saline, ringer*, crystalloid*]
      analgesia:
        says: Give pain relief.
        source: *study
        treatment: [analgesi*, pain relief, pain control, pain management, pain medication*, opioid*, morphine,
                    hydromorphone, fentanyl, acetaminophen, paracetamol]
      monitoring:
        says: Monitor the patient.
        source: *study
        treatment: [monitor*, close observation]
      drainage: *drainage
      ercp:
        says: Clear the bile duct by ERCP, where that was done.
        source: *study
        treatment: *ercp
        if_received: *ercp
      cholecystectomy:
        says: Remove the gallbladder, where the cause is biliary.
        source: *study
        treatment: *cholecystectomy
        if_diagnosed: [biliary pancreatitis, biliary acute pancreatitis, gallstone pancreatitis]
