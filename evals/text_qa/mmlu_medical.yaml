version: 1
task: language
title: MMLU's medical subjects
marks: [text]
priority: 2
taxonomy: {task: question answering, domain: general medicine, language: English}
data: {open: mmlu-medical}
systems:
  smollm2: {fixture: smollm2}
