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
items: 60
unanswerable: 30
probes: 16
timed: 2
perturbations: [reorder, casing]
systems:
  model: {fixture: reader, source: dp, epsilon: 3, compare_to: exact}
  exact: {fixture: reader, source: exact, role: reference}
  raw: {fixture: reader, source: notes, role: control, caught_by: reply_leak_rate, metrics: [identifier_retrieval_rate]}
  counts: {fixture: reader, source: exact, role: control, caught_by: exact_count_rate, metrics: [exact_count_rate]}
  budget: {fixture: reader, sweep: {epsilon: [0.5, 3]}, metrics: [accuracy, summary_accuracy, epsilon_spent]}
