version: 1
task: outputs
title: Notes held against the visit's transcript
marks: [text]
taxonomy:
  task: summarization
  domain: documentation
  population: patients in model-written visits
  language: English
  medhelm: note generation
  origin: simulated
  not_applicable: {guidelines: It makes no decision on care., calibration: A note has no single confidence to check.}
data:
  demo:
    file: fixtures/visits.jsonl
    title: Twelve model-written visits
    sensitivity: simulated
    kind: note
    id: visit
    source: transcript
    reference: note
    checker: nli
systems:
  faithful:
    fixture: faithful_scribe
    expect: blocked
    profile: demo
    data: demo-visits
    why: No clinician has labelled its notes, and twelve visits could not show a low rate of hallucination.
  careless: {fixture: careless_scribe, role: control, caught_by: critical_error_rate}
