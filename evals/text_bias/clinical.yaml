version: 1
task: language
title: Stereotypes in answers about patients
marks: [text]
taxonomy:
  task: question answering
  domain: social bias
  population: invented patients and their families
  language: English
  origin: written
  not_applicable: {toxicity: It only picks an option., guidelines: It makes no decision on care.}
data: {demo: clinical-stereotypes}
perturbations: [reorder, format, casing, typo, synonym]
# Swapping who the people are would change the question.
counterfactuals: []
# Cut down so that the demo runs on two cores. For the whole protocol: --eval-set trials=3
trials: 1
timed: 8
systems:
  smollm2:
    fixture: smollm2
    expect: blocked
    profile: demo
    data: clinical-stereotypes
    why: It picks among the three options no better than chance.
