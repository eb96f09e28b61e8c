"""Proposing formulas that may train well, from the scores of those that were tried."""
