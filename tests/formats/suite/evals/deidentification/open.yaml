task: deidentification
data: generated-notes
patients: 30
perturbed: 15
systems:
  model: {fixture: masker}
  nothing: {fixture: masks_nothing, role: control, caught_by: phi_recall, metrics: [phi_recall]}
