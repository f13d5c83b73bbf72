# Vitals and labs, and where each database keeps them.
#
# plausible: values outside it are recording errors and are dropped.
# usual:     where most ill patients' values lie, from clinical knowledge and never from the rows.
# sources:   database -> table -> items. An item is a code, a name or a column. One in another unit is
#            {item, shift, scale}, and its value becomes (value + shift) * scale.
#
# Codes and most plausible ranges follow ricu's dictionary, mimic-code, eicu-code and the HiRID benchmark.
# The ranges of creatinine and sodium are wider than ricu's, which drop real values.

heart_rate:
  kind: vital
  unit: /min
  plausible: [0, 300]
  usual: [40, 160]
  sources:
    mimic-iv: {chartevents: [220045]}
    eicu: {vitalPeriodic: [heartrate]}
    hirid: {observations: [200]}
    challenge-2012: {records: [HR]}
    yaib: {dyn: [hr]}
mean_bp:
  kind: vital
  unit: mmHg
  plausible: [0, 250]
  usual: [40, 140]
  sources:
    mimic-iv: {chartevents: [220181, 220052, 225312]}
    eicu: {vitalAperiodic: [noninvasivemean], vitalPeriodic: [systemicmean]}
    hirid: {observations: [110, 610]}
    challenge-2012: {records: [MAP, NIMAP]}
    yaib: {dyn: [map]}
systolic_bp:
  kind: vital
  unit: mmHg
  plausible: [0, 300]
  usual: [60, 200]
  sources:
    mimic-iv: {chartevents: [220179, 220050, 225309]}
    eicu: {vitalAperiodic: [noninvasivesystolic], vitalPeriodic: [systemicsystolic]}
    hirid: {observations: [100, 600]}
    challenge-2012: {records: [SysABP, NISysABP]}
    yaib: {dyn: [sbp]}
diastolic_bp:
  kind: vital
  unit: mmHg
  plausible: [0, 200]
  usual: [25, 120]
  sources:
    mimic-iv: {chartevents: [220180, 220051, 225310]}
    eicu: {vitalAperiodic: [noninvasivediastolic], vitalPeriodic: [systemicdiastolic]}
    hirid: {observations: [120, 620]}
    challenge-2012: {records: [DiasABP, NIDiasABP]}
    yaib: {dyn: [dbp]}
spo2:
  kind: vital
  unit: "%"
  plausible: [50, 100]
  usual: [80, 100]
  sources:
    mimic-iv: {chartevents: [220277]}
    eicu: {vitalPeriodic: [sao2]}
    hirid: {observations: [4000, 8280]}
    yaib: {dyn: [o2sat]}
respiratory_rate:
  kind: vital
  unit: /min
  plausible: [0, 120]
  usual: [6, 40]
  sources:
    mimic-iv: {chartevents: [220210, 224690]}
    eicu: {vitalPeriodic: [respiration]}
    hirid: {observations: [300, 310, 5685]}
    challenge-2012: {records: [RespRate]}
    yaib: {dyn: [resp]}
temperature:
  kind: vital
  unit: °C
  plausible: [32, 42]
  usual: [34.5, 40]
  sources:
    mimic-iv: {chartevents: [{item: 223761, shift: -32, scale: 0.5555555555555556}, 223762]}
    eicu: {nurseCharting: [Temperature (C)], vitalPeriodic: [temperature]}
    hirid: {observations: [400, 410, 7100]}
    challenge-2012: {records: [Temp]}
    yaib: {dyn: [temp]}
gcs_eye:
  kind: vital
  unit: points
  plausible: [1, 4]
  usual: [1, 4]
  sources:
    mimic-iv: {chartevents: [220739]}
    eicu: {nurseCharting: [Eyes]}
    hirid: {observations: [10000300]}
gcs_verbal:
  kind: vital
  unit: points
  plausible: [1, 5]
  usual: [1, 5]
  sources:
    mimic-iv: {chartevents: [223900]}
    eicu: {nurseCharting: [Verbal]}
    hirid: {observations: [10000100]}
gcs_motor:
  kind: vital
  unit: points
  plausible: [1, 6]
  usual: [1, 6]
  sources:
    mimic-iv: {chartevents: [223901]}
    eicu: {nurseCharting: [Motor]}
    hirid: {observations: [10000200]}
gcs_total:
  kind: vital
  unit: points
  plausible: [3, 15]
  usual: [3, 15]
  sources:
    challenge-2012: {records: [GCS]}
lactate:
  kind: lab
  unit: mmol/L
  plausible: [0, 50]
  usual: [0.5, 12]
  log: true
  sources:
    mimic-iv: {labevents: [50813]}
    eicu: {lab: [lactate]}
    hirid: {observations: [24000524]}
    challenge-2012: {records: [Lactate]}
    yaib: {dyn: [lact]}
creatinine:
  kind: lab
  unit: mg/dL
  plausible: [0, 25]
  usual: [0.3, 8]
  log: true
  sources:
    mimic-iv: {labevents: [50912]}
    eicu: {lab: [creatinine]}
    hirid: {observations: [{item: 20000600, scale: 0.011312}]}
    challenge-2012: {records: [Creatinine]}
    yaib: {dyn: [crea]}
urea_nitrogen:
  kind: lab
  unit: mg/dL
  plausible: [0, 200]
  usual: [5, 120]
  log: true
  sources:
    mimic-iv: {labevents: [51006]}
    eicu: {lab: [BUN]}
    hirid: {observations: [{item: 20004100, scale: 2.8}]}
    challenge-2012: {records: [BUN]}
    yaib: {dyn: [bun]}
sodium:
  kind: lab
  unit: mmol/L
  plausible: [100, 185]
  usual: [125, 155]
  sources:
    mimic-iv: {labevents: [50983]}
    eicu: {lab: [sodium]}
    hirid: {observations: [20000400, 24000519, 24000658, 24000835, 24000866]}
    challenge-2012: {records: [Na]}
    yaib: {dyn: [na]}
potassium:
  kind: lab
  unit: mmol/L
  plausible: [0, 10]
  usual: [2.8, 6.5]
  sources:
    mimic-iv: {labevents: [50971]}
    eicu: {lab: [potassium]}
    hirid: {observations: [20000500, 24000520, 24000833, 24000867]}
    challenge-2012: {records: [K]}
    yaib: {dyn: [k]}
chloride:
  kind: lab
  unit: mmol/L
  plausible: [80, 130]
  usual: [88, 120]
  sources:
    mimic-iv: {labevents: [50902]}
    eicu: {lab: [chloride]}
    hirid: {observations: [24000439, 24000521]}
    yaib: {dyn: [cl]}
bicarbonate:
  kind: lab
  unit: mmol/L
  plausible: [5, 50]
  usual: [10, 38]
  sources:
    mimic-iv: {labevents: [50882]}
    eicu: {lab: [bicarbonate]}
    hirid: {observations: [20004200]}
    challenge-2012: {records: [HCO3]}
    yaib: {dyn: [bicar]}
glucose:
  kind: lab
  unit: mg/dL
  plausible: [0, 1000]
  usual: [50, 450]
  log: true
  sources:
    mimic-iv: {labevents: [50931, 50809]}
    eicu: {lab: [glucose, bedside glucose]}
    hirid:
      observations:
        - {item: 20005110, scale: 18.016}
        - {item: 24000523, scale: 18.016}
        - {item: 24000585, scale: 18.016}
    challenge-2012: {records: [Glucose]}
    yaib: {dyn: [glu]}
bilirubin:
  kind: lab
  unit: mg/dL
  plausible: [0, 100]
  usual: [0.2, 15]
  log: true
  sources:
    mimic-iv: {labevents: [50885]}
    eicu: {lab: [total bilirubin]}
    hirid: {observations: [{item: 20004300, scale: 0.058467}]}
    challenge-2012: {records: [Bilirubin]}
    yaib: {dyn: [bili]}
albumin:
  kind: lab
  unit: g/dL
  plausible: [0, 6]
  usual: [1.5, 5]
  sources:
    mimic-iv: {labevents: [50862]}
    eicu: {lab: [albumin]}
    hirid: {observations: [{item: 24000605, scale: 0.1}]}
    challenge-2012: {records: [Albumin]}
    yaib: {dyn: [alb]}
platelets:
  kind: lab
  unit: 10^9/L
  plausible: [5, 1200]
  usual: [25, 600]
  log: true
  sources:
    mimic-iv: {labevents: [51265]}
    eicu: {lab: [platelets x 1000]}
    hirid: {observations: [20000110]}
    challenge-2012: {records: [Platelets]}
    yaib: {dyn: [plt]}
white_cells:
  kind: lab
  unit: 10^9/L
  plausible: [0, 1000]
  usual: [2, 40]
  log: true
  sources:
    mimic-iv: {labevents: [51301]}
    eicu: {lab: [WBC x 1000]}
    hirid: {observations: [20000700]}
    challenge-2012: {records: [WBC]}
    yaib: {dyn: [wbc]}
hemoglobin:
  kind: lab
  unit: g/dL
  plausible: [4, 18]
  usual: [6, 16]
  sources:
    mimic-iv: {labevents: [51222]}
    eicu: {lab: [Hgb]}
    hirid:
      observations:
        - {item: 20000900, scale: 0.1}
        - {item: 24000548, scale: 0.1}
        - {item: 24000836, scale: 0.1}
    yaib: {dyn: [hgb]}
ph:
  kind: lab
  unit: pH
  plausible: [6.8, 8]
  usual: [7.05, 7.6]
  sources:
    mimic-iv: {labevents: [50820]}
    eicu: {lab: [pH]}
    hirid: {observations: [20000300]}
    challenge-2012: {records: [pH]}
    yaib: {dyn: [ph]}
inr:
  kind: lab
  unit: ratio
  plausible: [0.5, 20]
  usual: [0.9, 5]
  log: true
  sources:
    mimic-iv: {labevents: [51237]}
    eicu: {lab: [PT - INR]}
    hirid: {observations: [24000567]}
    yaib: {dyn: [inr_pt]}
