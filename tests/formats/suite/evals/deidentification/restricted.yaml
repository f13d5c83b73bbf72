task: deidentification
data: {file: data/restricted/gold.jsonl}
perturbed: 15
systems:
  model: {fixture: masker}
  nothing: {fixture: masks_nothing, role: control, caught_by: phi_recall, metrics: [phi_recall]}
