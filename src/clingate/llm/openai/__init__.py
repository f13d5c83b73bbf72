"""The `openai:` back end, which talks to a server."""
