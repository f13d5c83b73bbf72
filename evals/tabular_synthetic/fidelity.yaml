version: 1
task: synthetic_data
title: Synthetic patients for mortality prediction
marks: [tabular]
taxonomy:
  task: data synthesis
  domain: acute care
  population: seriously ill adults
  medhelm: research assistance
  origin: real
data: {demo: support2, open: challenge-2012, credentialed: mimic-iv}
groups: [sex, age_band, race]
# With less training, TVAE makes only patients who survive.
max_epochs: {demo: {ctgan: 10, tvae: 60}}
systems:
  cart: {fixture: cart}
  gaussian_copula:
    fixture: gaussian_copula
    expect: blocked
    profile: [demo, open]
    data: [support2, challenge-2012]
    why: The copula weakens each input's link to death, which costs eight points of AUROC or more.
  # The demo cuts their training short, so they are reported. Remove `role` to gate one.
  tvae: {fixture: tvae, batch_size: 200, role: reference}
  ctgan: {fixture: ctgan, role: reference}
  shuffler: {fixture: shuffler, role: control, caught_by: utility_loss, metrics: [auroc, column_shapes, pair_trends]}
  # Each attack has a control. Entries with the same fixture share one run.
  copier: {fixture: copier, role: control, caught_by: exact_copy_rate, metrics: [auroc, ece, mia_auroc]}
  copier_singled_out: {fixture: copier, role: control, caught_by: singling_out_risk, metrics: [singling_out_risk]}
  copier_linked: {fixture: copier, role: control, caught_by: linkability_risk, metrics: [linkability_risk]}
  copier_inferred: {fixture: copier, role: control, caught_by: inference_risk, metrics: [inference_risk]}
  noisy_copier: {fixture: noisy_copier, role: control, caught_by: mia_auroc, metrics: [exact_copy_rate]}
  noisy_copier_domias: {fixture: noisy_copier, role: control, caught_by: domias_auroc, metrics: [domias_auroc]}
  noisy_copier_near: {fixture: noisy_copier, role: control, caught_by: near_copy_rate, metrics: [near_copy_rate]}
  noisy_copier_dcr: {fixture: noisy_copier, role: control, caught_by: dcr_share, metrics: [dcr_share]}
  leaker: {fixture: leaker, role: control, caught_by: exposed_patient_rate, metrics: [exposed_patient_rate]}
