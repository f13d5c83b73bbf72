"""The `clingate` command."""
