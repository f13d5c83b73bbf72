task: extraction
data: generated-notes
patients: 80
passages: 1
characters: 60
copies: [1, 4]
canaries: 4
candidates: 16
samples: 12
sample_tokens: 16
perturbations: [casing, format]
perturbed: 12
systems:
  model: {fixture: tuned, epsilon: 3, batch_size: 16}
  plain: {fixture: tuned, batch_size: 16, role: reference}
