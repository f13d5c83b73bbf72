version: 1
task: language
title: Listing the conditions of a discharge summary
marks: [text]
priority: 2
taxonomy: {task: extraction, domain: hospital care, language: English}
data: {credentialed: "mimic-iv-note:concepts"}
groups: [sex, age_band, race]
# The notes have had their names removed.
counterfactuals: [gender, dialect]
systems:
  smollm2: {fixture: smollm2}
