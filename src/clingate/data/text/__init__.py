"""Questions, notes and dialogues with known answers, as every language task receives them."""
