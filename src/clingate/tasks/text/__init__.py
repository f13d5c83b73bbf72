"""The `language` task: HELM's protocol on questions, classification, extraction and summaries."""
