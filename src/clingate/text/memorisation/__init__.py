"""What a fine-tuned language model memorises of its training text."""
