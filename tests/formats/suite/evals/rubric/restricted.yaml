task: rubric
data: {file: data/restricted/rubrics.jsonl, sensitivity: restricted}
judge: {model: "openai:mock@http://127.0.0.1:8399/v1", revision: "1"}
judge_labels: {file: data/restricted/labels.jsonl, sensitivity: restricted}
samples: 2
injection_items: 20
systems:
  model: {fixture: adviser}
