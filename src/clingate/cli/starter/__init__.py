"""The suites that `clingate init` writes: the demo, and a small one for a user's own table."""
