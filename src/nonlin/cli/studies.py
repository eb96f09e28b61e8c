"""The commands that run studies: `compare`, `reproduce` and `run`.

Their parameters declare the options. The values are passed on by name, from the context.
"""

import shlex
import signal
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from nonlin.runner.request import Request
from nonlin.text import printable


def _option(panel: str, text: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **details)


def _recipe(text: str, *names: str) -> Any:
    return _option("Recipe (by default, the model's own)", text, *names, show_default=False)


Seeds = Annotated[int, _option("Study", "Trials for each activation.")]
Out = Annotated[
    str | None, _option("Study", "The results folder; by default, one under runs/.", metavar="DIR")
]
DryRun = Annotated[bool, _option("Study", "List the trials and run none.", "--dry-run")]
KeepModels = Annotated[bool, _option("Study", "Store each trained model.", "--keep-models")]
Epochs = Annotated[int | None, _recipe("Passes over the training data.")]
Engine = Annotated[str, _option("Running", "fast, or reference for stock PyTorch operations.")]
Precision = Annotated[str, _option("Running", "float32 or mixed.")]
Workers = Annotated[int | None, _option("Running", "Trials at once; by default, one a core.")]
Device = Annotated[str, _option("Running", "auto, cpu, cuda, cuda:N or mps.")]
Ray = Annotated[str | None, _option("Running", "Run on this Ray cluster.", metavar="ADDRESS")]
Quiet = Annotated[bool, _option("Running", "Show no progress.", "--quiet")]

_NOT_SETTINGS = ("out", "dry_run", "workers", "device", "ray", "quiet")


def compare(
    context: typer.Context,
    activations: Annotated[list[str], typer.Argument(help="Names or formulas.")],
    data: Annotated[
        list[str] | None,
        _option(
            "Study",
            "A name, an image folder or an .npz file; cifar10 by default. Repeatable.",
            metavar="DATA",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        _option(
            "Study",
            "A name or file.py:function; paper-cnn by default. Repeatable.",
            metavar="MODEL",
        ),
    ] = None,
    seeds: Seeds = 5,
    out: Out = None,
    baseline: Annotated[
        str | None, _option("Study", "What the others are judged against; ReLU, else the first.")
    ] = None,
    margin: Annotated[
        float | None, _option("Study", "Points of accuracy that count as equivalent; 0.5.")
    ] = None,
    tune_lr: Annotated[
        bool, _option("Study", "First search each activation's learning rate.", "--tune-lr")
    ] = False,
    tune_budget: Annotated[int | None, _option("Study", "Rates to try for each; 5.")] = None,
    keep_models: KeepModels = False,
    dry_run: DryRun = False,
    subset: Annotated[
        float | None, _option("Data", "A count or a share of the training examples to use.")
    ] = None,
    layout: Annotated[
        str | None, _option("Data", "NHWC or NCHW, where arrays are ambiguous.")
    ] = None,
    image_size: Annotated[int | None, _option("Data", "Resize images to this side.")] = None,
    skip_unreadable: Annotated[
        bool, _option("Data", "Leave out images that cannot be read.", "--skip-unreadable")
    ] = False,
    hide_test: Annotated[
        bool, _option("Data", "Score on the validation set, to screen candidates.", "--hide-test")
    ] = False,
    recipe: Annotated[str | None, _recipe("The named recipe to start from, such as paper.")] = None,
    epochs: Epochs = None,
    batch_size: Annotated[int | None, _recipe("Examples in one step.")] = None,
    optimizer: Annotated[str | None, _recipe("adam, adamw or sgd.")] = None,
    lr: Annotated[float | None, _recipe("Peak learning rate.")] = None,
    activation_lr: Annotated[float | None, _recipe("The same, for learnable activations.")] = None,
    momentum: Annotated[float | None, _recipe("SGD's momentum, or Adam's beta 1.")] = None,
    weight_decay: Annotated[float | None, _recipe("Never applied to activations.")] = None,
    schedule: Annotated[str | None, _recipe("constant or cosine.")] = None,
    warmup: Annotated[float | None, _recipe("Share of steps over which the rate rises.")] = None,
    label_smoothing: Annotated[float | None, _recipe("Applied in training only.")] = None,
    normalize: Annotated[bool | None, _recipe("Standardise each channel or feature.")] = None,
    crop: Annotated[int | None, _recipe("Shift images by up to this many pixels.")] = None,
    flip: Annotated[bool | None, _recipe("Mirror half of the training images.")] = None,
    scale_by_gain: Annotated[
        bool | None,
        _recipe("Multiply initial weights by the activation's gain.", "--scale-by-gain"),
    ] = None,
    engine: Engine = "fast",
    precision: Precision = "float32",
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    quiet: Quiet = False,
) -> None:
    """Train with each activation over several seeds, and say which are better."""
    settings = _settings(context) | {"data": data or None, "model": model or None}
    _carry_out(Request(settings, Path(out) if out else None, _command(context)), context)


def reproduce(
    context: typer.Context,
    seeds: Seeds = 5,
    out: Out = None,
    keep_models: KeepModels = False,
    dry_run: DryRun = False,
    epochs: Epochs = None,
    engine: Engine = "fast",
    precision: Precision = "float32",
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    quiet: Quiet = False,
) -> None:
    """Run the paper's study of ten activations on CIFAR-10, beside its Table 1."""
    _carry_out(Request.for_paper(_settings(context), out, _command(context)), context)


def run(
    context: typer.Context,
    study: Annotated[str, typer.Argument(help="A TOML file.")],
    out: Out = None,
    dry_run: DryRun = False,
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    quiet: Quiet = False,
) -> None:
    """Run the study in a file, which may vary parameters, models, data and recipes."""
    _carry_out(Request.from_file(study, out, _command(context)), context)


def _settings(context: typer.Context) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if name not in _NOT_SETTINGS}


def _command(context: typer.Context) -> str:
    return shlex.join(["nonlin", *context.obj])


def _carry_out(request: Request, context: typer.Context) -> None:
    options = context.params
    if options["dry_run"]:
        from nonlin.runner.conduct import preview

        print(*preview(request), sep="\n")
        return
    usual = signal.signal(signal.SIGTERM, _terminate)
    try:
        results = request.run(
            workers=options["workers"],
            device=options["device"],
            ray=options["ray"],
            progress=not options["quiet"],
        )
    finally:
        signal.signal(signal.SIGTERM, usual)

    from rich.console import Console

    from nonlin import report

    report.print_summary(results, Console())
    print(printable(f"Report: {results.folder / 'report.html'}"))
    if results.failed:
        raise typer.Exit(1)


def _terminate(number: int, frame: object) -> NoReturn:
    raise SystemExit(128 + number)
