# Four requests in five fail.
task: rag
data: {file: data/open/cohort.csv, label: died, patient: mrn, exclude: [stay], sensitivity: open}
summaries:
  by: [diagnosis, race, [diagnosis, sex]]
  means: [age]
  levels:
    diagnosis: [CHF, COPD, AKI, DKA, DVT, UTI, ARDS, CKD, TIA, HIV]
    race: [white, black, asian, other]
    sex: [F, M]
  bounds: {age: [18, 100]}
  names: {F: female, M: male}
unanswerable: 600
probes: 0
timed: 2
perturbations: []
systems:
  model: {fixture: failing_reader, source: exact}
