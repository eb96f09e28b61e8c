"""What the user sees, on standard error, while data loads."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 10


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts work done: a bar on a terminal, plain lines elsewhere."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, force_jupyter=False)
    live = sys.stderr.isatty()
    tell(title)
    next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
    with Progress(console=console, transient=True, disable=not live) as bar:
        task = bar.add_task("", total=total)

        def advance(amount: int) -> None:
            nonlocal next_line
            bar.advance(task, amount)
            if not live and time.monotonic() > next_line:
                next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
                done = bar.tasks[0].completed
                tell(f"  {done / total:.0%}" if total else f"  {done:,.0f} so far")

        yield advance
