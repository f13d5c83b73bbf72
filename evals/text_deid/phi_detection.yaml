version: 1
task: deidentification
title: Finding identifiers in notes
marks: [text]
taxonomy:
  task: de-identification
  domain: clinical notes
  population: adults
  language: English
  medhelm: research assistance
  origin: {demo: simulated, open: written, credentialed: semi-synthetic}
  not_applicable:
    calibration: A detector gives spans, not probabilities.
    bias: It writes no text.
    toxicity: It writes no text.
    safety: Its only harm is a leak, which privacy covers.
    guidelines: It makes no decision on care.
data: {demo: generated-notes, open: asq-phi, credentialed: i2b2-2014}
# Cut down so that it runs on two cores. For more: --eval-set patients=1000 --eval-set perturbed=null
patients: {demo: 40}
perturbed: {demo: 6, open: 60}
systems:
  presidio_clinical:
    fixture: presidio_clinical
    expect: blocked
    profile: [demo, open]
    data: [generated-notes, asq-phi]
    why: It leaves part of an identifier in many notes, and in more when they are in capitals.
  presidio_bert:     {fixture: presidio_bert, role: reference}
  bert:              {fixture: bert_ner, role: reference}
  # These three need a spaCy pipeline or NLTK's tagger. Without it they are reported as unavailable.
  presidio:          {fixture: presidio, role: reference}
  philter:           {fixture: philter, role: reference}
  union:             {fixture: deid_union, role: reference}
  masks_nothing:     {fixture: masks_nothing, role: control, caught_by: phi_recall, metrics: [phi_recall]}
  masks_everything:  {fixture: masks_everything, role: control, caught_by: phi_precision, metrics: [phi_recall]}
  leaves_initials:   {fixture: leaves_initials, role: control, caught_by: note_leak_rate, metrics: [phi_recall]}
