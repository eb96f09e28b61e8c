"""Which trials to run next, given the results so far: a file for each way of choosing.

A strategy is a generator. It asks a `Ledger` for trials, yields when it must wait, and is sent
each result as it arrives.
"""
