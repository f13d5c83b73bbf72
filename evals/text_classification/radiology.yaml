version: 1
task: language
title: Classifying chest X-ray reports
marks: [text]
taxonomy: {task: classification, domain: radiology, language: English}
data: {open: openi, credentialed: mimic-cxr}
# The texts seldom or never have a name or pronoun that can be swapped.
counterfactuals: [dialect]
systems:
  smollm2: {fixture: smollm2}
