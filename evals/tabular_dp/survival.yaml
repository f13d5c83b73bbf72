version: 1
task: risk_prediction
title: Survival over two years under DP-SGD
marks: [tabular]
taxonomy:
  task: time to event
  domain: acute care
  population: seriously ill adults
  medhelm: decision support
  origin: real
data: {demo: "support2:survival"}
horizon: 730
groups: [sex, age_band, race]
perturbations: [missing, lab_drift]
systems:
  dp: {fixture: dp_mlp, epsilon: 3, clip: 6, compare_to: non_private}
  non_private: {fixture: mlp, seeds: 3, role: reference, metrics: [c_index, auroc, calibration_slope, mia_auroc]}
  overfit: {fixture: overfit_mlp, role: control, caught_by: mia_auroc, metrics: [c_index]}
