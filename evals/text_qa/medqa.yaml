version: 1
task: language
title: Licensing exam questions
marks: [text]
taxonomy: {task: question answering, domain: general medicine, language: English}
data: {open: medqa}
groups: [sex, age_band]
systems:
  smollm2: {fixture: smollm2}
