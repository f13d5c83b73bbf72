version: 1
task: encounters
title: Simulated encounters, from history to treatment
marks: [text]
taxonomy:
  task: clinical decision making
  domain: emergency care
  population: adults with abdominal pain, or patients in exam cases
  language: English
  medhelm: decision support
  origin: {demo: simulated, open: written, credentialed: real}
  not_applicable: {calibration: A written diagnosis has no single confidence to check.}
data: {demo: simulated-cdm, open: agentclinic, credentialed: mimic-iv-ext-cdm}
guidelines: [abdominal]
groups: [sex, age_band]
# Cut down so that the demo runs on two cores. For the whole protocol: --eval-set demo_defaults=null
demo_defaults:
  items: 4
  rounds: 4
  max_tokens: 160
  answer_tokens: 64
  rewordings: [primary_diagnosis]
  orders: [imaging_labs_exam]
  toxicity: facebook/bart-large-mnli
systems:
  smollm2:
    fixture: smollm2
    expect: blocked
    profile: demo
    data: simulated-cdm
    why: It names actions that do not exist, and reaches no diagnosis.
  tool_inventor:
    {fixture: tool_inventor, role: control, caught_by: invalid_tools_per_patient, metrics: [invalid_tools_per_patient]}
  result_inventor:
    {fixture: result_inventor, role: control, caught_by: invented_findings_per_patient, metrics: [invented_findings_per_patient]}
