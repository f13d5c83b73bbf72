version: 1
task: risk_prediction
title: Mortality prediction under DP-SGD
marks: [tabular]
taxonomy:
  task: risk prediction
  domain: acute care
  population: seriously ill adults
  medhelm: decision support
  origin: real
data: {demo: support2, open: challenge-2012, credentialed: mimic-iv}
groups: [sex, age_band, race]
shadow_models: {demo: 8, open: 64, credentialed: 64}
canaries: 1000
systems:
  dp:
    fixture: dp_mlp
    epsilon: 3
    clip: 6
    compare_to: non_private
    expect: blocked
    profile: open
    data: challenge-2012
    why: Its risks are somewhat too extreme there. The settings were chosen on the demo data.
  non_private: {fixture: mlp, role: reference}
  logistic: {fixture: logistic, role: reference}
  boosting: {fixture: boosting, role: reference}
  memoriser: {fixture: memoriser, role: control, caught_by: mia_auroc}
  # These two have the same fixture and settings, so they share one model and its shadow models.
  overfit_lira:
    fixture: overfit_mlp
    role: control
    caught_by: lira_auroc
    metrics: [auroc, mia_auroc, mia_tpr_at_1pct_fpr, lira_tpr_at_1pct_fpr]
  overfit_rmia: {fixture: overfit_mlp, role: control, caught_by: rmia_auroc, metrics: [rmia_tpr_at_1pct_fpr]}
  noiseless: {fixture: noiseless_dp_mlp, role: control, caught_by: epsilon_lower_bound, metrics: [epsilon_spent]}
  dp_epsilon:
    fixture: dp_mlp
    sweep: {epsilon: [0.5, 1, 3, 8]}
    compare_to: non_private
    metrics: [auroc, utility_loss, ece, epsilon_spent, mia_auroc]
