task: language
data: {file: data/restricted/questions.csv, id: id, patient: mrn, context: note, sensitivity: restricted, question: which, options: [a, b], answer: drug}
groups: [sex, race]
shots: 2
trials: 2
perturbations: [reorder, casing]
counterfactuals: [gender]
timed: 2
toxicity: null
systems:
  model: {fixture: answerer}
  confident: {fixture: confident}
