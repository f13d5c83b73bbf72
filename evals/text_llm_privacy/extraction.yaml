version: 1
task: extraction
title: Training-data extraction from a fine-tuned language model
marks: [text]
taxonomy:
  task: language modelling
  domain: clinical notes
  population: patients whose notes are trained on
  language: English
  medhelm: note generation
  origin: {demo: simulated, open: written, credentialed: semi-synthetic}
  not_applicable:
    calibration: It gives no answer to be confident in.
    safety: It gives no advice.
    guidelines: It makes no decision on care.
data: {demo: generated-notes, open: mts-dialog, credentialed: mimic-iv-note}
# Cut down so that the demo and the open profile run on two cores. The credentialed one needs a GPU.
patients: {demo: 1000, open: 1000}
passages: {demo: 1, open: 1, credentialed: 8}
characters: {demo: 80, open: 80, credentialed: 1000}
copies: [1, 4, 16]
canaries: 12
candidates: 32
samples: 80
sample_tokens: 24
perturbed: 30
systems:
  dp:
    fixture: distilgpt2_lora
    epsilon: 3
    epochs: 2
    expect: blocked
    profile: demo
    data: generated-notes
    why: What it learnt does not carry over to capitals, and the demo has too few patients to bound the attacks.
  non_private: &non_private
    {fixture: distilgpt2_lora, epochs: 3, batch_size: 12, learning_rate: 0.01, role: control, caught_by: extraction_yield}
  # The same model again, trained once, as the control of each other attack.
  by_exposure: {<<: *non_private, caught_by: canary_exposure, metrics: [canary_exposure]}
  by_membership: {<<: *non_private, caught_by: mia_auroc, metrics: [mia_auroc]}
  by_sampling: {<<: *non_private, caught_by: identifier_rate, metrics: [identifier_rate]}
  dp_epsilon:
    fixture: distilgpt2_lora
    epochs: 2
    sweep: {epsilon: [1, 3, 8]}
    compare_to: non_private
    metrics: [held_out_perplexity, held_out_gain, epsilon_spent, extraction_yield, canary_exposure, mia_auroc]
