task: federated_learning
data:
  file: data/restricted/cohort.csv
  label: died
  id: stay
  patient: mrn
  site: hospital
  features: [age, creatinine, pulse, sex]
  labs: [creatinine]
  ranges: {age: [30, 95], creatinine: [0.3, 4], pulse: [50, 140]}
  levels: {sex: [F, M]}
  sensitivity: restricted
groups: [sex, race]
systems:
  model: {fixture: across_sites, strategy: fedavg, compare_to: centralized}
  dp: {fixture: dp_across_sites, role: reference, metrics: [auroc, epsilon_spent]}
  centralized: {fixture: across_sites, strategy: centralized, role: reference, metrics: [auroc, worst_site]}
  alone: {fixture: across_sites, strategy: alone, role: reference, compare_to: centralized, metrics: [auroc, utility_loss]}
  trees: {fixture: memoriser, role: control, caught_by: mia_auroc, metrics: [mia_auroc]}
