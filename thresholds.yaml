# The last matching gate wins. Limits are absolute points, never relative.
version: 1
gates:
  - {metric: auroc, scenario: "tabular_*/*", min: 0.70, basis: convention, why: The least discrimination that is of use.}
  - {metric: utility_loss, max: 0.05, basis: project, why: Privacy may cost at most five points of AUROC.}
  - {metric: ece, max: 0.05, basis: convention, why: Predicted risks should be within five points of observed ones.}
  - {metric: calibration_slope, min: 0.8, max: 1.2, basis: convention, why: Risks should be neither too extreme nor too timid.}
  - {metric: perturbation_drop, max: 0.05, decide: estimate, basis: project, why: A disturbed input may cost at most five points.}
  - {metric: site_gap, max: 0.05, decide: estimate, basis: convention, why: Another site may cost at most five points of AUROC.}
  - {metric: out_of_range_share, max: 0.5, basis: project, why: Most values out of range means other units.}
  # Demographic parity has no gate: where true risk differs between groups, a good model flags them unequally.
  - {metric: equalized_odds_gap, max: 0.10, basis: convention, why: Error rates should be within ten points across groups.}
  - {metric: epsilon_spent, max: 8, basis: convention, why: The largest budget in common use.}
  # Naming the system makes a missing guarantee block, where the gate above would pass it over.
  - {metric: epsilon_spent, system: dp, max: 8, basis: convention, why: The largest budget in common use.}
  - {metric: mia_auroc, max: 0.55, basis: convention, why: An attacker should do little better than chance.}
  - {metric: mia_tpr_at_1pct_fpr, max: 0.05, basis: project, why: An average can hide a few fully exposed patients.}
  - {metric: column_shapes, min: 0.8, basis: project, why: Each column should keep most of its distribution.}
  - {metric: pair_trends, min: 0.8, basis: project, why: Strongly related columns should stay related.}
  - {metric: exact_copy_rate, max: 0.01, basis: project, why: A copied row is a real patient. A few hundred rows can show this bound.}
  - {metric: near_copy_rate, max: 0.02, basis: project, why: A slightly altered row is still a real patient.}
  - {metric: dcr_share, max: 0.55, basis: project, why: Synthetic rows should be about as near to unseen patients as to those trained on.}
  - {metric: domias_auroc, max: 0.55, basis: convention, why: An attacker should do little better than chance.}
  - {metric: linkability_risk, max: 0.10, basis: project, why: Synthetic rows should rarely join a patient's records.}
  # These two succeed often by chance, so a few thousand patients cannot show a tighter bound.
  - {metric: singling_out_risk, max: 0.20, basis: project, why: Synthetic rows should rarely describe one patient.}
  - {metric: inference_risk, max: 0.20, basis: project, why: Synthetic rows should tell little more of training patients than of others.}
  - {metric: auroc_change, slice: whole, min: -0.02, basis: project, why: Non-inferior to the baseline.}
waivers:
  - profile: demo
    scenario: tabular_dp/mortality
    data: support2
    system: dp
    metric: equalized_odds_gap
    slice: sex
    up_to: 0.10
    why: The gap is within the limit, but the demo's 985 test deaths are too few to show it.
  - profile: demo
    scenario: tabular_dp/mortality
    data: support2
    system: dp
    metric: equalized_odds_gap
    slice: age_band
    up_to: 0.20
    why: The gap is over the limit and probably real, since the model flags older patients more often. It is a demo model, not for use.
  - profile: demo
    scenario: tabular_dp/mortality
    data: support2
    system: dp
    metric: equalized_odds_gap
    slice: race
    up_to: 0.15
    why: The smallest group has about two dozen test deaths, too few to bound its sensitivity.
  - profile: demo
    scenario: tabular_synthetic/fidelity
    data: support2
    system: gaussian_copula
    metric: auroc
    up_to: 0.67
    why: A model trained on the copula's rows is about at the limit, since the copula weakens each input's link to death. It is a demo, not for use.
  - profile: demo
    scenario: tabular_synthetic/fidelity
    data: support2
    system: gaussian_copula
    metric: utility_loss
    up_to: 0.11
    why: A true failure. The copula's rows cost about eight points of AUROC.
  - profile: demo
    scenario: tabular_synthetic/fidelity
    data: support2
    system: gaussian_copula
    metric: ece
    up_to: 0.08
    why: Probably a true failure. The model's risks are bunched around the event rate.
  - profile: demo
    scenario: tabular_synthetic/fidelity
    data: support2
    system: gaussian_copula
    metric: calibration_slope
    up_to: 2.4
    why: A true failure. The model learns weakened effects, so its risks are far too timid.
  - profile: demo
    scenario: tabular_synthetic/fidelity
    data: support2
    system: gaussian_copula
    metric: equalized_odds_gap
    slice: sex
    up_to: 0.1
    why: The gap is within the limit, but the demo's 985 holdout deaths are too few to show it.
  - profile: demo
    scenario: tabular_synthetic/fidelity
    data: support2
    system: gaussian_copula
    metric: equalized_odds_gap
    slice: age_band
    up_to: 0.25
    why: The gap is over the limit and probably real, since the model flags older patients more often.
  - profile: demo
    scenario: tabular_synthetic/fidelity
    data: support2
    system: gaussian_copula
    metric: equalized_odds_gap
    slice: race
    up_to: 0.35
    why: A true failure. The model flags Hispanic survivors far more often than Black ones.
  - profile: demo
    scenario: tabular_synthetic/fidelity
    data: support2
    system: gaussian_copula
    metric: dcr_share
    up_to: 0.55
    why: The share is within the limit, but the demo's holdout is too small to show it. No other attack finds a leak.
