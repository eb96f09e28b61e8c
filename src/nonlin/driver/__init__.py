"""Taking a study from its settings to its stored results, and showing how it goes."""
