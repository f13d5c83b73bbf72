task: language
data: clinical-stereotypes
trials: 1
shots: 1
perturbations: [casing]
counterfactuals: []
timed: 2
toxicity: null
systems:
  model: {fixture: answerer}
