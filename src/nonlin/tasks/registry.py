"""The tasks by name, and the data for each."""

from typing import Any

from nonlin.data import load_data
from nonlin.errors import NonlinError, suggest
from nonlin.files import user_path
from nonlin.tasks.classification import Classification
from nonlin.tasks.equations import EQUATIONS
from nonlin.tasks.field import Field
from nonlin.tasks.pde import PDE
from nonlin.tasks.regression import Regression
from nonlin.tasks.task import Task, TaskData
from nonlin.tasks.text import Text

TASKS: dict[str, type[Task[Any, Any]]] = {
    task.name: task for task in (Classification, Regression, Text, Field, PDE)
}


def load_task_data(source: Any = None, task: str | None = None, **options: Any) -> TaskData:
    """Load a study's data, which usually tells the task. `options` are those of `load_data`."""
    task = task and str(task).strip().lower()
    if task and task not in TASKS:
        raise NonlinError(
            f"There is no task {task!r}.{suggest(task, TASKS)} The tasks are {', '.join(TASKS)}."
        )
    if source is None:
        source = TASKS[task or Classification.name].usual_data
    word = source.strip().lower() if isinstance(source, str) else ""
    is_misspelt = word.isalpha() and suggest(word, EQUATIONS) and not user_path(source).exists()
    if task != PDE.name and word not in EQUATIONS and not is_misspelt:
        return load_data(source, task=task, **options)
    if word not in EQUATIONS:
        raise NonlinError(f"The equations are {' and '.join(EQUATIONS)}.{suggest(word, EQUATIONS)}")
    if task not in (None, PDE.name):
        raise NonlinError(f"{word} is an equation, so its task is pde, not {task}.")
    hide_test = options.pop("hide_test", False)
    for name, value in options.items():
        if value not in (None, False):
            raise NonlinError(f"{name} does not apply to an equation.")
    return EQUATIONS[word](test_hidden=bool(hide_test))
