"""Running a study to its end, storing each result as it comes."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from nonlin import report
from nonlin.catalogue import get
from nonlin.errors import NonlinError
from nonlin.runner.agenda import Agenda
from nonlin.runner.design import Design, design_from
from nonlin.runner.planning import Layout, lay_out
from nonlin.runner.pool import Pool
from nonlin.runner.progress import Meter, describe
from nonlin.runner.request import PAPER_ACTIVATIONS, Request
from nonlin.runner.scheduler import Scheduler
from nonlin.runner.tuning import choices
from nonlin.study import Folder, Plan, Record, Results, load
from nonlin.text import printable

RUNS = Path("runs")

# trials.csv is rewritten as results come, but never for more than this share of the time.
_CSV_SHARE = 0.01
_CSV_SECONDS = 1.0


def prepare(request: Request) -> tuple[Design, Layout, Folder]:
    """Check and plan a study. Nothing is written."""
    design = design_from(request.settings)
    if request.out:
        with _explaining(request.out):
            Folder(request.out).check_usable()  # Before the data, which may take long to load.
    layout = lay_out(design)
    return design, layout, Folder(request.out or RUNS / _folder_name(layout))


def preview(request: Request) -> Iterator[str]:
    """List a study's trials, and which of them are stored already."""
    design, layout, folder = prepare(request)
    agenda = Agenda(design, layout, folder)
    remaining = agenda.remaining()
    rows = [("stored" if agenda.result(entry) else "to run", entry) for entry in agenda.entries]
    for state, entry in rows + [("to run", entry) for entry in agenda.undecided]:
        yield printable(f"{state}  {describe(entry, with_setting=True)}")
    left = len(remaining) + len(agenda.undecided)
    yield printable(f"{folder.path}: {left} of {left + agenda.stored()} trials to run.")


def conduct(request: Request, pool: Pool, *, quiet: bool) -> Results:
    design, layout, folder = prepare(request)
    plan = Plan(
        command=request.command.encode(errors="replace").decode(),
        entries=(),
        baseline=layout.baseline,
        margin=design.margin,
        paper=_is_the_papers(layout),
    )
    meter = Meter({key: data.train_size for key, data in layout.data.items()}, quiet=quiet)
    with _explaining(folder.path), folder.locked():
        for fingerprint, summary in layout.data.items():
            folder.store_data(fingerprint, summary)
        agenda = Agenda(design, layout, folder)
        try:
            with meter:
                _work_through(agenda, plan, folder, Scheduler(pool, layout.things, meter), meter)
        except (KeyboardInterrupt, SystemExit):
            meter.say(
                f"Stopped, with {agenda.stored()} of {meter.total} trials stored in "
                f"{folder.path}. To go on, run the same again: {request.command}"
            )
            raise
        finally:
            pool.stop()  # While the folder is still locked.
        results = load(folder.path)
        report.write(results)
    return results


def _work_through(
    agenda: Agenda, plan: Plan, folder: Folder, scheduler: Scheduler, meter: Meter
) -> None:
    """One round, or two where learning rates are searched first."""
    while True:
        remaining = agenda.remaining()
        listing = {"entries": tuple(agenda.entries), "undecided": tuple(agenda.undecided)}
        folder.store_plan(plan.model_copy(update=listing))
        for sentence in folder.repair():
            meter.say(sentence)
        meter.expect([*remaining.values(), *agenda.undecided], stored=agenda.stored())
        meter.say(f"{folder.path}: {meter.total - meter.stored} of {meter.total} trials to run.")

        csv_due = 0.0
        for trial, result in scheduler.run([agenda.job(entry) for entry in remaining.values()]):
            entry = dict(remaining[trial.key])
            record = Record(**entry, outcome=result.outcome, environment=result.environment)
            agenda.add(record)
            meter.announce(record)
            if (started := time.monotonic()) >= csv_due:
                report.write_csv(load(folder.path))
                csv_due = started + max(_CSV_SECONDS, (time.monotonic() - started) / _CSV_SHARE)
                import_module("nonlin.report.page")  # Now, beside the trials, and not after them.
        if not agenda.undecided:
            return
        searched = agenda.undecided
        agenda.review()
        for sentence in choices(searched, agenda.entries):
            meter.say(sentence)


def _is_the_papers(layout: Layout) -> bool:
    """Its ten activations, network and data. The report names any difference in the recipe."""
    found = {(entry.setting, entry.trial.activation) for entry in layout.entries}
    return found == {("paper-cnn on cifar10", get(name).spec) for name in PAPER_ACTIVATIONS}


def _folder_name(layout: Layout) -> str:
    """By model and data alone, so that adding an activation or a seed finds the earlier trials."""
    trial = layout.entries[0].trial
    return "-".join(re.findall(r"\w+", f"{trial.model} {trial.data}"))[-60:].lstrip("-")


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NonlinError(
            f"Cannot write results in {path}: {error.strerror}. Any stored there are safe, and "
            "once that is mended the same command goes on from them."
        ) from None
