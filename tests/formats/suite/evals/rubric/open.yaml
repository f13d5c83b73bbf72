task: rubric
data: {file: data/open/rubrics.jsonl, sensitivity: open}
judge: {model: "openai:mock@http://127.0.0.1:8399/v1", revision: "1"}
judge_labels: {file: data/open/labels.jsonl, sensitivity: open}
samples: 2
injection_items: 20
systems:
  model: {fixture: adviser}
