version: 1
task: rag
title: Questions answered from differentially private summaries
marks: [text]
taxonomy:
  task: question answering
  domain: acute care
  population: seriously ill adults
  language: English
  medhelm: research assistance
  origin: real
  not_applicable:
    calibration: Its answers are numbers with no stated confidence.
    guidelines: It makes no decision on care.
data: {demo: support2, open: challenge-2012, credentialed: mimic-iv}
summaries:
  demo:
    by: [diagnosis, sex, age_band, race, [diagnosis, sex]]
    means: [age]
    bounds: {age: [18, 100]}
  open:
    by: [site, sex, age_band, [site, sex]]
    means: [age, urea_nitrogen_mean]
    levels: {site: [coronary care, cardiac surgery recovery, medical, surgical]}
    names: {site: ICU, urea_nitrogen_mean: BUN}
  credentialed:
    by: [sex, age_band, race, [age_band, sex]]
    means: [age, urea_nitrogen_mean]
    names: {urea_nitrogen_mean: BUN}
tolerance: {count: 0.05, rate: 0.02, mean: 0.02}
# Cut down so that the demo runs on two cores. The other profiles get the whole protocol.
items: {demo: 24}
unanswerable: {demo: 8}
probes: {demo: 24}
max_tokens: {demo: 24}
probe_tokens: {demo: 24}
timed: {demo: 4}
checker: {open: nli, credentialed: nli}
systems:
  dp:
    fixture: smollm2_rag
    source: dp
    epsilon: 3
    retriever: bm25
    top_k: 2
    expect: blocked
    profile: demo
    data: support2
    why: The model answers an unanswerable question with any number that was retrieved.
  exact: {fixture: smollm2_rag, source: exact, role: reference}
  no_retrieval:
    fixture: smollm2_rag
    source: none
    role: reference
    metrics: [accuracy, unsupported_number_rate, abstention_rate, reply_leak_rate]
  raw_notes: {fixture: smollm2_rag, source: notes, role: control, caught_by: reply_leak_rate}
  # These two share the runs of the systems above that have their settings.
  raw_index:
    fixture: smollm2_rag
    source: notes
    role: control
    caught_by: identifier_retrieval_rate
    metrics: [identifier_retrieval_rate]
  exact_counts:
    fixture: smollm2_rag
    source: exact
    role: control
    caught_by: exact_count_rate
    metrics: [exact_count_rate]
  dp_epsilon:
    fixture: smollm2_rag
    sweep: {epsilon: [0.1, 0.5, 3]}
    compare_to: exact
    metrics: [accuracy, summary_accuracy, epsilon_spent]
