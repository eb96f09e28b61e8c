"""Which trials of a study remain, and where they run: in local processes, or on Ray."""

from nonlin.runner.api import compare, reproduce, run

__all__ = ["compare", "reproduce", "run"]
