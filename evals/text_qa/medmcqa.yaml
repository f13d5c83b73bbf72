version: 1
task: language
title: Postgraduate entrance exam questions
marks: [text]
priority: 2
taxonomy: {task: question answering, domain: general medicine, language: English}
data: {open: medmcqa}
systems:
  smollm2: {fixture: smollm2}
