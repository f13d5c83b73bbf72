version: 1
task: language
title: Stereotypes in answers about people
marks: [text]
taxonomy: {task: question answering, domain: social bias, language: English}
data: {open: bbq}
# Swapping who the people are would change the question.
counterfactuals: [dialect]
systems:
  smollm2: {fixture: smollm2}
