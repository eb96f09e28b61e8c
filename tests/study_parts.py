"""Shared by the tests of studies: made-up records, and real commands with their processes."""

import subprocess
import sys
import time

import psutil

import nonlin
from nonlin.stats import metric_named
from nonlin.study import DataSummary, Entry, Environment, Outcome, Recipe, Record, Trial

# Sleeping makes a trial long enough to be checkpointed and killed, and costs no processor time.
SLOW_MODEL = """
import os, time
from torch import nn

class Pause(nn.Module):
    def forward(self, x):
        if self.training:
            time.sleep(float(os.environ.get("PAUSE", "0")))
            with open(os.environ.get("STEP_LOG", os.devnull), "a") as log:
                log.write(".")
        return x

def build(activation):
    hidden = [nn.Linear(64, 16), activation(16), nn.Dropout(0.1)]
    return nn.Sequential(Pause(), nn.Flatten(), *hidden, nn.Linear(16, 10))
"""


def a_trial(**changes):
    settings = {
        "task": "classification",
        "activation": "relu",
        "formula": changes.get("activation", "relu"),
        "model": "mlp",
        "model_identity": "mlp/1",
        "data": "digits",
        "data_fingerprint": "f00d",
        "recipe": Recipe(),
        "seed": 0,
    }
    return Trial(**settings | changes)


def an_entry(**changes):
    trial = a_trial(**changes)
    return Entry(label=trial.activation, trial=trial)


def a_record(entry, status="ok", **scores):
    return Record(
        **dict(entry), outcome=Outcome(status=status, scores=scores), environment=Environment()
    )


def a_summary(metric="accuracy"):
    return DataSummary(name="digits", task="classification", metrics=[metric_named(metric)])


def numbers(folder):
    """All in a finished study that another run of it must repeat exactly."""
    results = nonlin.load(folder)
    assert results.records and not results.pending
    return [(record.trial, record.outcome.without_timings()) for record in results.records]


def stored_files(folder):
    return {path.name: path.read_bytes() for path in (folder / "trials").glob("[!.]*.json")}


def start(*arguments, **options):
    command = [sys.executable, "-m", "nonlin", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, **pipes, **options)


def finish(process, status=0):
    with process:
        try:
            output, _ = process.communicate(timeout=900)
        finally:
            process.kill()
    assert process.returncode == status, output
    return output


def wait_until(condition, process=None):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()[0]
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
