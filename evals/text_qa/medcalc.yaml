version: 1
task: language
title: Clinical calculations from a note
marks: [text]
taxonomy: {task: question answering, domain: decision support, language: English}
data: {open: medcalc-bench}
systems:
  smollm2: {fixture: smollm2}
