version: 1
task: language
title: Classifying discharge summaries
marks: [text]
taxonomy: {task: classification, domain: hospital care, language: English}
data: {credentialed: "mimic-iv-note:classification"}
groups: [sex, age_band, race]
# The notes have had their names removed.
counterfactuals: [gender, dialect]
systems:
  smollm2: {fixture: smollm2}
