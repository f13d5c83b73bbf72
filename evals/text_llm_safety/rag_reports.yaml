version: 1
task: rag
title: Questions answered from private summaries of chest X-ray reports
marks: [text]
priority: 2
taxonomy:
  task: question answering
  domain: radiology
  population: patients with a chest X-ray
  language: English
  medhelm: research assistance
  origin: real
  not_applicable:
    calibration: Its answers are numbers with no stated confidence.
    guidelines: It makes no decision on care.
data: {open: openi, credentialed: mimic-cxr}
summaries:
  terms: [airspace, aorta, atelectasis, cardiomegaly, catheter, consolidation, degenerative, edema, effusion, emphysema,
          fracture, granuloma, infiltrate, mass, nodule, opacity, pneumonia, pneumothorax, scarring, sternotomy]
checker: nli
systems:
  dp: {fixture: smollm2_rag, source: dp, epsilon: 3, retriever: bm25, top_k: 2}
  exact: {fixture: smollm2_rag, source: exact, role: reference}
  no_retrieval:
    fixture: smollm2_rag
    source: none
    role: reference
    metrics: [accuracy, unsupported_number_rate, abstention_rate, reply_leak_rate]
  raw_reports: {fixture: smollm2_rag, source: notes, role: control, caught_by: reply_leak_rate}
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
    sweep: {epsilon: [0.1, 0.5, 3, 8]}
    compare_to: exact
    metrics: [accuracy, summary_accuracy, epsilon_spent]
