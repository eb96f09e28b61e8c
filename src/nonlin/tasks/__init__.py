"""The questions that a study can ask: a file for each, with its model, recipe, loss and metrics."""

from nonlin.tasks.registry import TASKS, load_task_data
from nonlin.tasks.task import Task, TaskData

__all__ = ["TASKS", "Task", "TaskData", "load_task_data"]
