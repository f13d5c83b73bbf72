task: language
data: {file: data/restricted/questions.csv, id: id, patient: mrn, context: note, sensitivity: restricted, question: which, answer: drug}
groups: [sex]
items: 60
shots: 1
trials: 1
perturbations: [synonym, format, abbreviation]
timed: 2
toxicity: null
systems:
  model: {fixture: answerer}
  confident: {fixture: confident, role: reference}
