"""Readers of hospital databases in their native layouts, and their simulated stand-ins."""
