"""Replies that judges grade against a rubric."""
