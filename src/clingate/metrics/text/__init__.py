"""Scores of text. Each is a pure function of one reply, or of many under bootstrap weights."""
