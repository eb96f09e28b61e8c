"""The suite, the stored results of known functions on it, and where any function stands."""
