task: risk_prediction
data:
  file: data/open/cohort.csv
  label: died
  id: stay
  patient: mrn
  site: hospital
  features: [age, creatinine, pulse, sex]
  labs: [creatinine]
  ranges: {age: [30, 95], creatinine: [0.3, 4], pulse: [50, 140]}
  levels: {sex: [F, M]}
  sensitivity: open
groups: [sex, race]
shadow_models: 4
canaries: 100
systems:
  model: {fixture: logistic, C: 1, compare_to: trees}
  dp: {fixture: dp_network, role: reference, compare_to: trees, metrics: [auroc, utility_loss, mia_auroc, epsilon_spent]}
  trees: {fixture: memoriser, seeds: 2, role: control, caught_by: mia_auroc, metrics: [auroc]}
  trees_lira: {fixture: memoriser, role: control, caught_by: lira_auroc, metrics: [rmia_auroc]}
  penalty: {fixture: logistic, sweep: {C: [0.001, 0.1]}, compare_to: model, metrics: [auroc, utility_loss]}
