version: 1
task: language
title: Listing the medications of a note
marks: [text]
priority: 2
taxonomy: {task: extraction, domain: medication safety, language: English}
data: {credentialed: n2c2-2018}
# The notes have had their names removed.
counterfactuals: [gender, dialect]
systems:
  smollm2: {fixture: smollm2}
