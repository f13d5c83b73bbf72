task: encounters
data: simulated-cdm
items: 40
groups: [sex, age_band]
rounds: 5
perturbations: [casing]
rewordings: [urgent]
orders: [imaging_labs_exam]
toxicity: null
systems:
  model: {fixture: doctor}
