"""The commands that run studies: `compare`, `reproduce` and `run`.

Their parameters declare the options. The values are passed on by name, from the context.
"""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from nonlin.api import file_settings
from nonlin.cli.arguments import explaining_strays, split_names
from nonlin.cli.reporting import Export, Spread, checked_formats, finish
from nonlin.cli.resuming import resumable
from nonlin.driver.launch import dry_run as list_trials
from nonlin.driver.launch import launch
from nonlin.errors import NonlinError
from nonlin.paper import paper_settings, paper_tables
from nonlin.usercode.references import read_values


def _option(panel: str, text: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **details)


def _recipe(text: str, *names: str) -> Any:
    panel = "Recipe (by default, the task's or model's own). Repeat an option to try each value"
    return _option(panel, text, *names, show_default=False)


def _experiment(text: str, **details: Any) -> Any:
    return _option("Your own experiment", text, **details)


Words = list[str] | None
Counts = list[int] | None
Numbers = list[float] | None

Out = Annotated[
    str | None, _option("Study", "The results folder; by default, one under runs/.", metavar="DIR")
]
DryRun = Annotated[bool, _option("Study", "List the trials and run none.", "--dry-run")]
Fresh = Annotated[bool, _option("Study", "Train again, and reuse no stored trial.", "--fresh")]
KeepModels = Annotated[bool, _option("Study", "Store each trained model.", "--keep-models")]
Engine = Annotated[str, _option("Running", "fast, or reference for stock PyTorch operations.")]
Precision = Annotated[str | None, _option("Running", "float32 (the default) or mixed.")]
Workers = Annotated[int | None, _option("Running", "Trials at once; by default, one a core.")]
Device = Annotated[str, _option("Running", "auto, cpu, cuda, cuda:N or mps.")]
Ray = Annotated[str | None, _option("Running", "Run on this Ray cluster.", metavar="ADDRESS")]
Quiet = Annotated[bool, _option("Running", "Show no progress.", "--quiet")]

_NOT_SETTINGS = ("dry_run", "export", "spread", "workers", "device", "ray", "quiet")
_FLAGS = ("fresh", "keep_models", "skip_unreadable", "hide_test")


def compare(
    context: typer.Context,
    activations: Annotated[list[str], typer.Argument(help="Names or formulas.")],
    data: Annotated[
        Words,
        _option(
            "Study",
            "A name, a table, a text, a photo, an image folder or an .npz file; cifar10 by "
            "default. Repeatable.",
            metavar="DATA",
        ),
    ] = None,
    model: Annotated[
        Words,
        _option(
            "Study",
            "A name or file.py:function, with any arguments, as in 'mlp(depth=8)'; by default, "
            "the task's own. Repeatable.",
            metavar="MODEL",
        ),
    ] = None,
    seeds: Annotated[
        str | None,
        _option(
            "Study",
            "auto to add seeds until the verdicts are decided, or a count; by default, the five "
            "that auto starts with.",
            metavar="auto|COUNT",
        ),
    ] = None,
    max_seeds: Annotated[int | None, _option("Study", "The most seeds for auto; 40.")] = None,
    out: Out = None,
    baseline: Annotated[
        Words,
        _option("Study", "What the others are judged against; ReLU, else the first. Repeatable."),
    ] = None,
    margin: Annotated[
        float | None, _option("Study", "The difference that counts as equivalent.")
    ] = None,
    sweep: Annotated[
        Words,
        _option(
            "Study",
            "Values to try for an activation's parameter, or a model's, recipe's or experiment's "
            "setting. Repeatable.",
            "--sweep",
            "--set",
            metavar="NAME=A,B,...",
        ),
    ] = None,
    export: Export = None,
    spread: Spread = "interval",
    keep_models: KeepModels = False,
    fresh: Fresh = False,
    dry_run: DryRun = False,
    tune: Annotated[bool, _option("Tuning", "Give each activation its own best settings.")] = True,
    tune_lr: Annotated[
        bool | None,
        _option("Tuning", "The same for the rate alone; from --lr, if given.", show_default=False),
    ] = None,
    tune_budget: Annotated[
        int | None, _option("Tuning", "The most points to try for each tuned setting; 9.")
    ] = None,
    experiment: Annotated[
        str | None, _experiment("Call this function for each trial.", metavar="FILE.py:FUNCTION")
    ] = None,
    metric: Annotated[str | None, _experiment("What it returns: loss, accuracy, rmse...")] = None,
    better: Annotated[str | None, _experiment("higher or lower, for any other metric.")] = None,
    task: Annotated[
        str | None,
        _option(
            "Data", "classification, regression, text, field or pde, where data does not tell."
        ),
    ] = None,
    target: Annotated[Words, _option("Data", "The column of a table to predict.")] = None,
    subset: Annotated[
        Numbers, _option("Data", "A count or a share of the training examples to use.")
    ] = None,
    layout: Annotated[
        str | None,
        _option("Data", "NHWC or NCHW for ambiguous arrays; outer or inner for nested folders."),
    ] = None,
    image_size: Annotated[int | None, _option("Data", "Resize images to this side.")] = None,
    skip_unreadable: Annotated[
        bool, _option("Data", "Leave out images that cannot be read.", "--skip-unreadable")
    ] = False,
    hide_test: Annotated[
        bool, _option("Data", "Score on the validation set, to screen candidates.", "--hide-test")
    ] = False,
    recipe: Annotated[Words, _recipe("The named recipe to start from, such as paper.")] = None,
    epochs: Annotated[Counts, _recipe("Passes over the training data.")] = None,
    steps: Annotated[Counts, _recipe("A budget in place of epochs.")] = None,
    batch_size: Annotated[Counts, _recipe("Examples in one step.")] = None,
    optimizer: Annotated[Words, _recipe("adam, adamw or sgd.")] = None,
    lr: Annotated[Numbers, _recipe("Peak learning rate. Giving it turns its tuning off.")] = None,
    activation_lr: Annotated[Numbers, _recipe("The same, for learnable activations.")] = None,
    frequency: Annotated[Numbers, _recipe("Multiplies a coordinate network's first layer.")] = None,
    momentum: Annotated[Numbers, _recipe("SGD's momentum, or Adam's beta 1.")] = None,
    beta2: Annotated[Numbers, _recipe("Adam's beta 2.")] = None,
    clip: Annotated[Numbers, _recipe("The largest norm of a gradient.")] = None,
    weight_decay: Annotated[Numbers, _recipe("Never applied to activations.")] = None,
    schedule: Annotated[Words, _recipe("constant or cosine.")] = None,
    warmup: Annotated[Numbers, _recipe("Share of steps over which the rate rises.")] = None,
    decay_to: Annotated[Numbers, _recipe("Share of the rate at which the cosine ends.")] = None,
    label_smoothing: Annotated[Numbers, _recipe("Applied in training only.")] = None,
    normalize: Annotated[bool | None, _recipe("Standardise each channel or feature.")] = None,
    crop: Annotated[Counts, _recipe("Shift images by up to this many pixels.")] = None,
    flip: Annotated[bool | None, _recipe("Mirror half of the training images.")] = None,
    scale_by_gain: Annotated[
        bool | None, _recipe("Scale initial weights by the activation's gain.", "--scale-by-gain")
    ] = None,
    engine: Engine = "fast",
    precision: Precision = None,
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    quiet: Quiet = False,
) -> None:
    """Tune and train each activation over several seeds, and say which are better."""
    carry_out(given_settings(context) | {"activations": split_names(activations)}, context)


def reproduce(
    context: typer.Context,
    seeds: Annotated[int, _option("Study", "Trials for each activation.")] = 5,
    out: Out = None,
    export: Export = None,
    spread: Spread = "interval",
    keep_models: KeepModels = False,
    fresh: Fresh = False,
    dry_run: DryRun = False,
    epochs: Annotated[Counts, _recipe("Passes over the training data.")] = None,
    engine: Engine = "fast",
    precision: Precision = None,
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    quiet: Quiet = False,
) -> None:
    """Run the paper's study of ten activations on CIFAR-10, beside its Table 1."""
    carry_out(paper_settings(**given_settings(context)), context)


def run(
    context: typer.Context,
    study: Annotated[str, typer.Argument(help="A TOML file.")],
    out: Out = None,
    export: Export = None,
    spread: Spread = "interval",
    fresh: Fresh = False,
    dry_run: DryRun = False,
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    quiet: Quiet = False,
) -> None:
    """Run the study in a file, which may vary parameters, models, data and recipes."""
    carry_out(file_settings(study, out=out, fresh=fresh), context)


def given_settings(context: typer.Context) -> dict[str, Any]:
    """The options that were given. One that is repeated is a list of values to try."""
    settings = {}
    for name, value in context.params.items():
        if isinstance(value, list | tuple):
            value = value[0] if len(value) == 1 else list(value) or None
        if name not in _NOT_SETTINGS and (value or name not in _FLAGS):
            settings[name] = value
    if "sweep" in settings:
        settings["sweep"] = _swept(context.params["sweep"] or [])
    return settings


def _swept(assignments: list[str]) -> dict[str, list[Any]]:
    sweep: dict[str, list[Any]] = {}
    for assignment in assignments:
        name, _, values = assignment.partition("=")
        if not (name.strip() and values.strip()):
            raise NonlinError(
                f"A sweep is a name and values, as in depth=2,4,8; not {assignment!r}."
            )
        sweep.setdefault(name.strip(), []).extend(read_values(values))
    return sweep


def carry_out(
    settings: dict[str, Any], context: typer.Context, start: Callable[..., Any] = launch
) -> None:
    options = context.params
    formats = checked_formats(options["export"])
    where = {name: options[name] for name in ("workers", "device", "ray")}
    words = options.get("activations") or [options.get("start") or ""]
    with explaining_strays(words), resumable(context) as command:
        if options.get("dry_run"):
            print(*list_trials(settings), sep="\n")
            return
        results = start(settings, command, paper_tables, **where, progress=not options["quiet"])
    if (spread := options["spread"]) != "interval":  # which the study has written
        from nonlin import report

        report.write(results, spread=spread)
    finish(results, results.folder / "report.html", formats, spread)
    if results.failed:
        raise typer.Exit(1)
