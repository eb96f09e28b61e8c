"""The measured results of known functions on the suite, which the package holds."""
