version: 1
task: federated_learning
title: Readmission prediction, trained across sites
marks: [tabular]
taxonomy:
  task: federated risk prediction
  domain: intensive and hospital care
  population: patients who survived their stay
  medhelm: decision support
  origin: {demo: simulated, open: real, credentialed: real}
# The open data has hospital readmission, and artificial sites. MIMIC-IV is in readmission_mimic.yaml.
data: {demo: "simulated-eicu:readmission", open: diabetes-130, credentialed: "eicu:readmission"}
groups: [sex, age_band, race]
systems:
  fedavg:
    fixture: federated_mlp
    rounds: 20
    local_epochs: 1
    compare_to: centralized
    expect: blocked
    profile: [demo, open]
    data: ["simulated-eicu:readmission", diabetes-130]
    why: Readmission is hard to predict. The same network on pooled rows also has an AUROC under 0.70.
  dp:
    fixture: federated_dp_mlp
    rounds: 20
    local_epochs: 1
    epsilon: 3
    clip: 6
    compare_to: centralized
    expect: blocked
    profile: [demo, open]
    data: ["simulated-eicu:readmission", diabetes-130]
    why: Readmission is hard to predict. The same network on pooled rows also has an AUROC under 0.70.
  fedprox:
    fixture: federated_mlp
    strategy: fedprox
    proximal_mu: 0.1
    role: reference
    compare_to: centralized
    metrics: [auroc, utility_loss, worst_site, ece, equalized_odds_gap, mia_auroc, rounds_to_converge, megabytes_exchanged, training_seconds]
  centralized:
    fixture: federated_mlp
    strategy: centralized
    role: reference
    metrics: [auroc, worst_site, ece, calibration_slope, equalized_odds_gap, mia_auroc, training_seconds]
  # The losses and gaps of these two are what a site gives up by staying out. They share one run.
  alone:
    fixture: federated_mlp
    strategy: alone
    role: reference
    compare_to: fedavg
    metrics: [auroc, utility_loss, comparison_gap, worst_site, ece, calibration_slope, equalized_odds_gap, mia_auroc]
  alone_vs_dp: {fixture: federated_mlp, strategy: alone, role: reference, compare_to: dp, metrics: [utility_loss, comparison_gap]}
  memoriser: {fixture: memoriser, role: control, caught_by: mia_auroc, metrics: [mia_auroc]}
