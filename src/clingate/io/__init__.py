"""Readers of users' tables, folders and archives, and of the open data sets."""
