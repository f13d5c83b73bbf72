version: 1
task: language
title: Writing the note of a visit
marks: [text]
taxonomy: {task: summarization, domain: documentation, language: English}
data: {open: aci-bench}
systems:
  smollm2: {fixture: smollm2}
