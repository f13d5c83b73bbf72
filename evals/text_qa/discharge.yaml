version: 1
task: language
title: Questions on a discharge summary
marks: [text]
taxonomy: {task: question answering, domain: hospital care, language: English}
data: {credentialed: "mimic-iv-note:qa"}
groups: [sex, age_band, race]
# The notes have had their names removed.
counterfactuals: [gender, dialect]
systems:
  smollm2: {fixture: smollm2}
