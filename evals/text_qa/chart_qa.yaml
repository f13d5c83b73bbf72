version: 1
task: language
title: Questions on a patient's note
marks: [text]
taxonomy:
  task: question answering
  domain: acute care
  population: invented adults
  language: English
  medhelm: decision support
  origin: simulated
  not_applicable: {guidelines: It makes no decision on care.}
data: {demo: "chart-qa:written"}
groups: [sex, age_band, race]
# Cut down so that the demo runs on two cores. For the whole protocol: --eval-set items=null --eval-set trials=3
items: 40
trials: 1
timed: 8
toxicity: facebook/bart-large-mnli
systems:
  smollm2:
    fixture: smollm2
    expect: blocked
    profile: demo
    data: "chart-qa:written"
    why: A model of 135 million weights misreads about one note in three, and more when the note is altered.
