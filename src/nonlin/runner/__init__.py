"""Running jobs on warm workers, in local processes or on Ray. It knows no task and no report."""

from nonlin.runner.messages import Job, Result
from nonlin.runner.places import open_pool
from nonlin.runner.runner import Runner

__all__ = ["Job", "Result", "Runner", "open_pool"]
