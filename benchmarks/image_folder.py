"""Loading an ImageNet-shaped folder: 1,000 classes under train/ and val/, at two sizes.

Targets: time grows linearly, private memory stays flat, a second start takes seconds, and loading
is under 10% of training time. Linux only.

To keep the run short, the files are hard links to 1,200 generated JPEGs: each link is listed and
decoded on its own, but is read from memory. Training is timed over a few steps of the paper's CNN,
the fastest convolutional model, and scaled to its five epochs. Batches are read from the disk.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from timing import print_table

from nonlin.data import load_data
from nonlin.files import cache_folder

ORIGINALS = {"train": 1000, "val": 200}
STEPS = 30


def make_originals(folder: Path, side: int, count: int) -> list[Path]:
    """Smooth colour with grain, which compresses about as well as a photograph."""
    folder.mkdir()
    draws = np.random.default_rng(count)
    for index in range(count):
        size = (side * 4 // 3, side) if index % 4 else (side, side * 4 // 3)
        colours = Image.fromarray(draws.integers(0, 216, (6, 6, 3), np.uint8)).resize(size)
        grain = draws.integers(0, 40, (*size[::-1], 1), np.uint8)
        Image.fromarray(np.asarray(colours) + grain).save(folder / f"{index}.jpg", quality=90)
    return sorted(folder.iterdir())


def make_folder(root: Path, originals: dict[str, list[Path]], images: int, classes: int) -> None:
    for split, tenths in (("train", 9), ("val", 1)):
        per_class, pool = images // classes * tenths // 10, originals[split]
        for label in range(classes):
            folder = root / split / f"n{label:08}"
            folder.mkdir(parents=True)
            for index in range(per_class):
                original = pool[(label * per_class + index) % len(pool)]
                (folder / f"{folder.name}_{index}.JPEG").hardlink_to(original)


def in_new_process(*arguments: str) -> tuple[float, float, str]:
    """Return the wall time, the peak private megabytes of all its processes, and its output."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, __file__, *arguments], stdout=subprocess.PIPE) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                uses = [each.memory_info() for each in (child, *child.children(recursive=True))]
                peak = max(peak, sum(use.rss - use.shared for use in uses))
            time.sleep(0.05)
        if child.returncode:
            sys.exit(child.returncode)
        return time.perf_counter() - started, peak / 1e6, child.stdout.read().decode()


def time_training(folder: Path, steps: int) -> tuple[float, float]:
    """Return the seconds that a whole trial spends fetching batches, and training in all."""
    from nonlin.models import resolve
    from nonlin.study import Trial
    from nonlin.tasks import TASKS
    from nonlin.training.loop import train

    data, model = load_data(folder), resolve("paper-cnn")
    task = TASKS[data.task](data, model)
    recipe = task.recipe()
    epochs = recipe.epoch_steps(task.examples)
    with Path(data.train.inputs.filename).open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    started = time.perf_counter()
    for _ in task.batches(recipe, seed=0, epoch=1, count=len(epochs[0])):
        pass
    fetching = (time.perf_counter() - started) * len(epochs)

    times = []

    def note(share_done: float) -> None:
        times.append(time.perf_counter())
        if len(times) > steps:
            raise KeyboardInterrupt

    identity = dict.fromkeys(("formula", "model_identity", "data", "data_fingerprint"), "")
    trial = Trial(
        task=data.task, activation="relu", model=model.name, recipe=recipe, seed=0, **identity
    )
    with suppress(KeyboardInterrupt):
        train(trial, model=model, data=data, on_progress=note)
    return fetching, float(np.median(np.diff(times))) * epochs[-1].stop


def measure(folder: Path, images: int, steps: int) -> list[float]:
    first, first_memory, _ = in_new_process("--load", str(folder))
    second, _, _ = in_new_process("--load", str(folder))
    _, training_memory, output = in_new_process("--train", str(folder), "--steps", str(steps))
    fetching, training = json.loads(output)
    return [
        first,
        1000 * first / images,
        second,
        first_memory,
        training_memory,
        training,
        100 * fetching / training,
        100 * (first + fetching) / training,
    ]


MEASURES = (
    "first start, s",
    "first start, ms an image",
    "second start, s",
    "private memory decoding, MB",
    "private memory training, MB",
    "training one trial (scaled up), s",
    "fetching batches, % of training",
    "with the first start, % of training",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="200 and 2,000 images, 20 classes")
    parser.add_argument("--side", type=int, default=160, help="the JPEGs' shorter side")
    parser.add_argument("--steps", type=int, default=STEPS, help="training steps to time")
    parser.add_argument("--load", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--train", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.load:
        load_data(arguments.load)
    elif arguments.train:
        print(json.dumps(time_training(arguments.train, arguments.steps)))
    else:
        compare_sizes(arguments.quick, arguments.side, 3 if arguments.quick else arguments.steps)


def compare_sizes(quick: bool, side: int, steps: int) -> None:
    sizes, classes = ((200, 2000), 20) if quick else ((10_000, 100_000), 1000)
    with tempfile.TemporaryDirectory(dir=cache_folder("")) as name:
        work = Path(name)
        # A cache of its own for the data, but the usual one for compiled kernels.
        (work / "kernels").symlink_to(cache_folder("kernels"))
        os.environ["NONLIN_CACHE"] = name
        originals = {
            split: make_originals(work / split, side, count // 10 if quick else count)
            for split, count in ORIGINALS.items()
        }
        columns = []
        for images in sizes:
            make_folder(work / str(images), originals, images, classes)
            columns.append(measure(work / str(images), images, steps))
    rows = [(title, a, b, b / a) for title, a, b in zip(MEASURES, *columns, strict=True)]
    header = ("", *(f"{images:,} images" for images in sizes), "ratio")
    print_table(header, rows, f"{classes:,} classes, {side * 4 // 3}×{side} JPEGs to 64×64")


if __name__ == "__main__":
    main()
