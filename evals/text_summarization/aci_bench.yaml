version: 1
task: language
title: Writing the note of a visit
marks: [text]
taxonomy:
  task: summarization
  domain: documentation
  population: patients in acted visits
  language: English
  medhelm: note generation
  origin: written
  not_applicable: {guidelines: It makes no decision on care., calibration: A written answer has no single confidence to check.}
data: {open: aci-bench}
checker: nli
systems:
  smollm2: {fixture: smollm2}
