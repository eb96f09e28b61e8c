import os
import random
import signal
import time

import psutil
import pytest
from study_parts import SLOW_MODEL, finish, is_gone, numbers, start, stored_files, wait_until

pytestmark = pytest.mark.heavy

KILLS = 20
STUDY = ["compare", "relu", "x * sigmoid(b*x); b=learn(1)", "--data", "digits", "--seeds", 6]
STUDY += [
    "--model",
    "slow.py:build",
    "--epochs",
    30,
    "--batch-size",
    256,
    "--workers",
    2,
    "--no-tune",
]
# Twelve trials of 150 steps then outlast the kills.
PAUSE = "0.1"


def test_kills_at_random_moments_change_no_number_and_redo_no_trial(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_MODEL)
    finish(start(*STUDY, "--out", "unbroken", cwd=tmp_path))

    def resume(pause=PAUSE):
        return start(*STUDY, "--out", "broken", cwd=tmp_path, env=os.environ | {"PAUSE": pause})

    def checkpoints():
        return {path.stat().st_ino for path in folder.glob("checkpoints/[!.]*")}

    chance, folder = random.Random(7), tmp_path / "broken"
    study, finished = resume(), {}
    try:
        # Never so many of one study's workers that a trial runs out of attempts.
        for victim in ["worker", "worker", signal.SIGKILL, "worker", signal.SIGTERM] * (KILLS // 5):
            wait_until(lambda: psutil.Process(study.pid).children(), study)  # noqa: B023
            if chance.random() < 0.7:  # Otherwise the moment falls while workers are starting.
                before = checkpoints()
                wait_until(lambda: checkpoints() - before, study)  # noqa: B023
            time.sleep(chance.uniform(0, 1.5))
            workers = psutil.Process(study.pid).children()
            if victim == "worker":
                chance.choice(workers).kill()
                continue
            study.send_signal(victim)
            with study:
                study.communicate()
            wait_until(lambda: all(map(is_gone, workers)))  # noqa: B023
            assert finished.items() <= stored_files(folder).items()
            finished = stored_files(folder)
            study = resume()
    finally:
        with study:
            study.kill()

    assert finished, "no trial was finished between the kills"
    finish(resume(pause="0"))
    assert numbers(folder) == numbers(tmp_path / "unbroken")
    assert finished.items() <= stored_files(folder).items()
    assert not checkpoints()
