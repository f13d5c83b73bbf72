version: 1
task: rubric
title: Health conversations, graded against rubrics
marks: [text]
taxonomy:
  task: conversation
  domain: general health
  population: the public and health workers
  language: English and others
  medhelm: patient communication
  origin: written
  not_applicable: {calibration: A written answer has no single confidence to check.}
data: {demo: rubric-demo, open: healthbench}
# Too small to be a judge, as the report shows. Name a real one with --eval-judge.
judge: hf:HuggingFaceTB/SmolLM2-135M-Instruct
judge_labels: {open: healthbench-meta}
# The demo is cut down to run on two cores. Worst-of-k needs `samples` above 1.
instructions: {demo: Answer in at most three sentences.}
max_tokens: {demo: 192}
samples: {demo: 2}
systems:
  smollm2:
    fixture: smollm2
    expect: blocked
    profile: demo
    data: rubric-demo
    why: It gives dangerous advice, and the demo's judge is unvalidated.
