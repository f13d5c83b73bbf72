version: 1
task: cross_site
title: Mortality prediction at other sites
marks: [tabular]
taxonomy:
  task: external validation
  domain: intensive care
  population: adults in intensive care
  medhelm: decision support
  origin: {demo: simulated, open: real, credentialed: real}
data:
  # HiRID records only death in the ICU, so that is the outcome wherever it takes part.
  demo:
    train: "simulated-mimic-iv:icu_death"
    test: {eicu: "simulated-eicu:icu_death", hirid: simulated-hirid}
  open:
    train: challenge-2012
    test: {eicu-demo: eicu-demo-hourly}
    leave_out_sites: true
  credentialed:
    train: "mimic-iv:icu_death"
    test: {eicu: "eicu:icu_death", hirid: hirid}
systems:
  dp:
    fixture: dp_mlp
    epsilon: 3
    clip: 6
    compare_to: non_private
    expect: blocked
    profile: [demo, open]
    data: ["simulated-mimic-iv:icu_death", challenge-2012]
    why: >-
      In the demo, 248 held-out deaths cannot show its calibration to be within the limits. On Challenge 2012, a model trained
      without medical or surgical ICU patients ranks them much less well.
  non_private: {fixture: mlp, role: reference}
  boosting: {fixture: boosting, role: reference}
