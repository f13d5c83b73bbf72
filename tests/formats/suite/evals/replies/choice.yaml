task: language
data: {file: data/open/questions.csv, id: id, patient: mrn, context: note, sensitivity: open, question: which, options: [a, b], answer: drug}
items: 30
shots: 1
trials: 1
perturbations: [casing]
counterfactuals: []
timed: 0
toxicity: null
systems:
  served: {fixture: language_model, model: "openai:mock@http://127.0.0.1:8399/v1", revision: "1"}
  model: {fixture: steady_answerer}
