task: synthetic_data
data:
  file: data/open/cohort.csv
  label: died
  id: stay
  patient: mrn
  features: [age, creatinine, pulse, sex]
  labs: [creatinine]
  ranges: {age: [30, 95], creatinine: [0.3, 4], pulse: [50, 140]}
  levels: {sex: [F, M]}
  sensitivity: open
groups: [sex, race]
systems:
  model: {fixture: resampler, spread: 0.05, seeds: 2}
  copier: {fixture: noisy_copier, role: control, caught_by: mia_auroc, metrics: [exact_copy_rate, near_copy_rate, dcr_share]}
