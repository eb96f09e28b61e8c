"""The `nonlin` command: arguments and printing only."""
