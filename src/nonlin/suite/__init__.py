"""Running the suite: a scorecard for any formula, and rebuilding the stored results."""
