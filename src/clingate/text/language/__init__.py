"""Language models on questions, classification, extraction and summaries."""
