task: reidentification
data: {file: data/restricted/cohort.csv, quasi: [age, sex], secret: died, patient: mrn}
systems:
  model: {fixture: coarsener}
