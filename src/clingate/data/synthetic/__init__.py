"""Real and synthetic tables, read so that equal values are equal however each file spells them."""
