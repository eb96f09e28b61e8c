"""Recognising a user's network or activation by what it is and does when built.

An identity is a hash of its layers, their settings and initial weights, and all that happens when
it runs on a fixed probe: each operation with its constants, the user's code, and the results.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from nonlin.models import ModelSpec
from nonlin.models.activations import ActivationMaker
from nonlin.nn import ActivationLike, ActivationModule
from nonlin.nn.execution import execution
from nonlin.streams import Stream, seeded
from nonlin.study import Recipe, Trial
from nonlin.tasks import TASKS
from nonlin.tasks.predictor import Ports
from nonlin.training.building import built
from nonlin.usercode.identity import tensor_hash
from nonlin.usercode.origin import in_library

_PROBED_EXAMPLES = 4
_PROBED_CHANNELS = 4
_PLAIN = (bool, int, float, complex, str, type(None), slice, torch.dtype)


def network_identity(
    trial: Trial, model: ModelSpec, activation: ActivationLike | None, ports: Ports
) -> str:
    """The same for every seed and recipe, except that a frequency is offered if there is one."""
    assert trial.recipe
    probed = trial.with_changes(seed=0, recipe=Recipe(frequency=trial.recipe.frequency and 1.0))
    with (
        built(probed, TASKS[trial.task], model, activation, ports) as predictor,
        seeded(0, Stream.MEASUREMENT),
    ):
        inputs = predictor.random_inputs(_PROBED_EXAMPLES)
        return _identity(predictor.network, lambda: predictor.network_output(inputs))


def activation_identity(activation: ActivationLike) -> str:
    module = ActivationMaker(activation)(_PROBED_CHANNELS)
    sizes = torch.logspace(-3, 3, 64)
    inputs = torch.cat([-sizes, sizes]).view(-1, _PROBED_CHANNELS).requires_grad_()
    with seeded(0, Stream.MEASUREMENT):
        # Squashed, so that the largest values do not hide the others.
        return _identity(module, lambda: module(inputs.clone()).asinh(), inputs)


def _identity(network: nn.Module, run: Callable[[], Tensor], *inputs: Tensor) -> str:
    facts: list[object] = [_described(module) for module in network.modules()]
    tensors = [*network.parameters(), *network.buffers()]
    facts += [(tensor.requires_grad, tensor_hash(tensor)) for tensor in tensors]
    learned = [tensor for tensor in (*tensors, *inputs) if tensor.requires_grad]
    for training in (False, True):
        with execution("reference"), torch.enable_grad(), _own_code_run(facts):
            network.train(training)
            with _Operations(network, facts):
                output = run()
            found = [output]
            if training and output.requires_grad and learned:
                total = (output * _weights(output)).sum()
                found += torch.autograd.grad(total, learned, materialize_grads=True)
        facts += [_rounded(output), _rounded(torch.cat([one.flatten() for one in found]))]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _described(module: nn.Module) -> object:
    if isinstance(module, ActivationModule):
        return module.activation.fingerprint, module.channels, module.channel_dim
    settings = {k: v for k, v in vars(module).items() if k != "training" and k[0] != "_"}
    return _constants(settings), len(list(module.children()))


def _constants(value: Any) -> object:
    """The numbers and words in a value, and the shapes of its tensors."""
    if isinstance(value, Mapping):
        return [(str(key), _constants(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [_constants(item) for item in value]
    if isinstance(value, Tensor):
        return value.dtype, None if value.is_nested else tuple(value.shape)
    return value if isinstance(value, _PLAIN) else None


def _weights(values: Tensor) -> Tensor:
    return 2 + torch.arange(values.numel()).sin().view(values.shape)


def _rounded(values: Tensor) -> str:
    """A weighted size, in few enough digits that other processors round it to the same."""
    sizes = values.detach().double().nan_to_num(0, 0, 0).abs()
    return f"{(sizes * _weights(values)).sum().item():.4g}"


class _Operations(TorchFunctionMode):
    """Lists what PyTorch is asked to do, except inside nonlin's activations."""

    def __init__(self, network: nn.Module, facts: list[object]) -> None:
        super().__init__()
        self._facts, self._inside_formula = facts, False
        self._formulas = [m for m in network.modules() if isinstance(m, ActivationModule)]
        self._hooks = ExitStack()
        # Hashed already, or computed. Each is held, so that no id is used twice.
        self._known = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}

    def __enter__(self) -> Any:
        for formula in self._formulas:
            self._hooks.enter_context(formula.register_forward_pre_hook(self._enter_formula))
            self._hooks.enter_context(formula.register_forward_hook(self._leave_formula))
        return super().__enter__()  # type: ignore[no-untyped-call]

    def __exit__(self, *error: Any) -> None:
        self._hooks.close()
        super().__exit__(*error)  # type: ignore[no-untyped-call]

    def __torch_function__(
        self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        given = [] if self._inside_formula else list(_tensors((args, kwargs)))
        constants = [tensor_hash(tensor) for tensor in given if id(tensor) not in self._known]
        result = function(*args, **kwargs or {})
        made = list(_tensors(result))
        if made and not self._inside_formula:
            name = getattr(function, "__name__", None)
            self._facts.append((name, _constants((args, kwargs)), constants))
        self._known |= {id(tensor): tensor for tensor in (*given, *made)}
        return result

    def _enter_formula(self, *_: object) -> None:
        self._inside_formula = True

    def _leave_formula(self, formula: Any, inputs: object, output: Tensor) -> None:
        self._inside_formula = False
        self._facts.append(self._formulas.index(formula))
        self._known[id(output)] = output


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


@contextmanager
def _own_code_run(facts: list[object]) -> Iterator[None]:
    """List the user's functions that run, since the probe may not take each of their branches."""
    called: dict[CodeType, None] = {}

    def note(frame: FrameType, event: str, _: object) -> None:
        file = frame.f_code.co_filename
        # The code that nonlin writes for a formula has no file, and no module either.
        if event == "call" and not in_library(file) and "__name__" in frame.f_globals:
            called[frame.f_code] = None

    earlier = sys.getprofile()
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(earlier)
    facts += [(code.co_code, _constants(code.co_consts)) for code in called]
