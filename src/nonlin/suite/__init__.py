"""The fixed suite of five parts: running it for a formula, and rebuilding its stored results."""
