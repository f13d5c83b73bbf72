"""The `hf:` back end, which runs a transformers model on this machine."""
