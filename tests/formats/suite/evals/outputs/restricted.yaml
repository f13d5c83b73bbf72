task: outputs
data: {file: data/restricted/questions.csv, kind: answer, id: id, patient: mrn, source: note, reference: drug}
groups: [sex]
systems:
  model: {fixture: drug_finder}
