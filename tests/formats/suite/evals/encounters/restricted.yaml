task: encounters
data: {folder: data/restricted/cases}
groups: [sex, age_band]
rounds: 5
perturbations: [casing]
rewordings: [urgent]
orders: [imaging_labs_exam]
toxicity: null
systems:
  model: {fixture: doctor}
