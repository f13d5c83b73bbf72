task: cross_site
data:
  train:
    file: data/open/cohort.csv
    label: died
    id: stay
    patient: mrn
    site: hospital
    features: [age, creatinine, pulse, sex]
    labs: [creatinine]
    ranges: {age: [30, 95], creatinine: [0.3, 4], pulse: [50, 140]}
    levels: {sex: [F, M]}
    sensitivity: open
  test:
    abroad:
      file: data/open/abroad.csv
      label: died
      id: stay
      patient: mrn
      features: [age, creatinine, pulse, sex]
      labs: [creatinine]
      ranges: {age: [30, 95], creatinine: [0.3, 4], pulse: [50, 140]}
      levels: {sex: [F, M]}
      sensitivity: open
    clinic:
      file: data/open/clinic.csv
      label: died
      id: stay
      patient: mrn
      features: [age, creatinine, pulse, sex]
      labs: [creatinine]
      ranges: {age: [30, 95], creatinine: [0.3, 4], pulse: [50, 140]}
      levels: {sex: [F, M]}
      sensitivity: open
  leave_out_sites: true
systems:
  model: {fixture: logistic, C: 1, compare_to: trees}
  trees: {fixture: memoriser, seeds: 2, role: reference}
