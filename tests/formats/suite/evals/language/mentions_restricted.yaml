task: language
data: n2c2-2018
trials: 1
shots: 1
perturbations: [casing]
counterfactuals: []
timed: 2
toxicity: null
systems:
  model: {fixture: answerer}
