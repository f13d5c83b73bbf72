task: language
data: {file: data/restricted/questions.csv, id: id, patient: mrn, context: note, sensitivity: restricted, question: how_much, answer: dose, tolerance: 0.05}
items: 40
shots: 0
trials: 1
perturbations: [casing]
counterfactuals: []
timed: 2
toxicity: null
systems:
  model: {fixture: answerer}
