"""The options of `load_data`, checked."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from nonlin.errors import NonlinError, suggest

TASKS = ("classification", "regression", "text", "field")
MAX_SIDE = 4096
_LAYOUTS = {layout.lower(): layout for layout in ("NHWC", "NCHW", "outer", "inner")}


@dataclass(frozen=True)
class DataOptions:
    task: str | None
    target: Any
    image_size: int | tuple[int, int] | None
    subset: float | None
    skip_unreadable: bool
    layout: str | None
    hide_test: bool

    @staticmethod
    def checked(
        task: Any,
        target: Any,
        image_size: Any,
        subset: Any,
        skip_unreadable: Any,
        layout: Any,
        hide_test: Any,
    ) -> "DataOptions":
        if task is not None and task not in TASKS:
            raise NonlinError(
                f"No data is loaded for the task {task!r}.{suggest(str(task).lower(), TASKS)} "
                f"The tasks with data are {', '.join(TASKS)}."
            )
        if layout is not None and str(layout).lower() not in _LAYOUTS:
            raise NonlinError(f"The layout must be NHWC, NCHW, outer or inner, not {layout!r}.")
        _check_target(target)
        _check_subset(subset)
        _check_switches(skip_unreadable=skip_unreadable, hide_test=hide_test)
        size, layout = _checked_size(image_size), _LAYOUTS.get(str(layout).lower())
        return DataOptions(task, target, size, subset, skip_unreadable, layout, hide_test)

    @property
    def size(self) -> tuple[int, int] | None:
        """The height and width asked for."""
        side = self.image_size
        return (side, side) if isinstance(side, int) else side

    def subset_of(self, available: int) -> int:
        if self.subset is None:
            return available
        return round(self.subset * available) if self.subset <= 1 else int(self.subset)

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse those of the named options that were given."""
        for name in names:
            if (value := getattr(self, name)) is not None and value is not False:
                raise NonlinError(f"--{name.replace('_', '-')} ({name}=) does not apply to {kind}.")

    def require_task(self, kind: str, *tasks: str) -> None:
        if self.task not in (None, *tasks):
            raise NonlinError(f"{kind} is data for {' or '.join(tasks)}, not for {self.task}.")


def _checked_size(size: Any) -> int | tuple[int, int] | None:
    if size is None:
        return None
    is_pair = isinstance(size, tuple | list)
    sides = tuple(size) if is_pair else (size, size)
    if (
        isinstance(size, bool)
        or len(sides) != 2
        or not all(isinstance(s, Integral) and 1 <= int(s) <= MAX_SIDE for s in sides)
    ):
        raise NonlinError(f"The image size must be from 1 to {MAX_SIDE} pixels, not {size!r}.")
    return (int(sides[0]), int(sides[1])) if is_pair else int(size)


def _check_target(target: Any) -> None:
    names = target if isinstance(target, list | tuple) else [target]
    if target is not None and not all(isinstance(name, str | Integral) for name in names):
        raise NonlinError(
            f"The target must be the name of a column, not this {type(target).__name__}. "
            "Labels that are apart from the table go in a pair: (table, labels)."
        )


def _check_subset(subset: Any) -> None:
    amount = float(subset) if isinstance(subset, Real) and subset is not True else 0.0
    if subset is not None and not (0 < amount < 1 or (amount >= 1 and amount.is_integer())):
        raise NonlinError(
            f"The subset must be a number of examples or a share between 0 and 1, not {subset!r}."
        )


def _check_switches(**switches: Any) -> None:
    for name, value in switches.items():
        if value not in (True, False):  # The text "false" would count as true.
            raise NonlinError(f"{name} must be true or false, without quotes, not {value!r}.")
