version: 1
task: risk_prediction
title: Mortality prediction under DP-SGD
marks: [tabular]
taxonomy: {task: risk prediction, domain: acute care, population: seriously ill adults}
data: {demo: support2, open: challenge-2012, credentialed: mimic-iv}
groups: [sex, age_band, race]
systems:
  dp: {fixture: dp_mlp, epsilon: 3, clip: 6, compare_to: non_private}
  non_private: {fixture: mlp, role: reference}
  logistic: {fixture: logistic, role: reference}
  boosting: {fixture: boosting, role: reference}
  memoriser: {fixture: memoriser, role: control, caught_by: mia_auroc}
  dp_epsilon:
    fixture: dp_mlp
    sweep: {epsilon: [0.5, 1, 3, 8]}
    compare_to: non_private
    metrics: [auroc, utility_loss, ece, epsilon_spent, mia_auroc]
