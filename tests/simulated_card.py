"""A device that is as strict as a CUDA card, and computes on the CPU.

PyTorch's fake CUDA tensors cannot take a backward pass without a card, and hold no numbers. These
claim the meta device, which every build can differentiate, and keep their values on the side.
"""

from contextlib import contextmanager

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from trials import few_digits, make_trial, random_data, task_for

from nonlin.data import load_data
from nonlin.models import resolve
from nonlin.tasks import load_task_data
from nonlin.training.device_check import Parts

CARD = torch.device("meta")
aten = torch.ops.aten
# Their results are needed on the host, or have a size that depends on the values.
READS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten._unique2}
MAY_MIX = {aten._to_copy, aten.copy_, aten.index}


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        made = cls._make_wrapper_subclass(cls, held.shape, **layout, dtype=held.dtype, device=CARD)
        made.held = held
        return made

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise AssertionError("a tensor has outlived its card")


class Card(TorchDispatchMode):
    def __init__(self, faults):
        super().__init__()
        self.waits = []
        """Each operation for which the host would wait until the card is idle."""
        self.faults = faults

    def __torch_dispatch__(self, operation, _, arguments=(), options=None):
        options, kind = dict(options or {}), operation.overloadpacket
        tensors = [x for x in tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
        from_card = any(isinstance(x, OnCard) for x in tensors)
        to_card = options["device"].type == "meta" if options.get("device") else from_card
        if not (from_card or to_card):
            return operation(*arguments, **options)
        from_host = any(not isinstance(x, OnCard) and x.ndim for x in tensors)
        if from_host and kind not in MAY_MIX:
            raise RuntimeError(f"{operation} was given tensors on two devices")
        if kind in READS or not to_card or (from_host and not options.get("non_blocking")):
            self.waits.append(operation)

        if options.get("device"):
            options["device"] = torch.device("cpu")
        given = {id(getattr(x, "held", x)): x for x in tensors}
        arguments, options = tree_map(lambda x: getattr(x, "held", x), (arguments, options))
        result = self.faults.get(kind, lambda run, *a, **k: run(*a, **k))(
            operation, *arguments, **options
        )

        def placed(x):
            if not (to_card and isinstance(x, torch.Tensor)):
                return x
            return given[id(x)] if id(x) in given else OnCard(x)

        return tree_map(placed, result)


class _Shortcuts(TorchFunctionMode):
    """The functions that go round the dispatcher, or need a driver."""

    def __torch_function__(self, function, _, arguments=(), options=None):
        options = options or {}
        if function is torch.Tensor.pin_memory:
            return arguments[0]
        if function is torch.Tensor.tolist:
            return function(arguments[0].cpu())
        if function is torch.tensor and options.get("device") == CARD:
            return function(*arguments, **options | {"device": "cpu"}).to(CARD)
        return function(*arguments, **options)


@contextmanager
def simulated_card(faults=()):
    """`faults` maps operators to what the card does in their place, given the operator."""
    with _Shortcuts(), Card(dict(faults)) as card:
        yield card


def _rows(_):
    x = np.random.default_rng(0).normal(size=(100, 3))
    return load_data((x, 1000 + 50 * x[:, 0]))


def _words(folder):
    words = np.random.default_rng(0).choice(["card", "host", "step", "wait"], 600)
    (folder / "words.txt").write_text(" ".join(words))
    return load_data(folder / "words.txt")


_MLP = "mlp(depth=2, width=8)"
CASES = {
    "classification": (lambda _: few_digits(), "paper-cnn", "prelu", {"crop": 1, "flip": True}),
    "batch norm": (lambda _: random_data((8, 8, 3), count=20), "resnet20", "relu", {}),
    "regression": (_rows, _MLP, "spline", {}),
    "text": (_words, "gpt(depth=1, width=8, heads=2, context=8)", "gelu", {}),
    "field": (lambda _: load_data(task="field", image_size=16), _MLP, "sine", {}),
    "pde": (lambda _: load_task_data("helmholtz"), _MLP, "tanh", {}),
}


def parts_of(case, folder, model=None, activation=None, steps=10, **settings):
    load, usual_model, usual_activation, changes = CASES[case]
    data, model, activation = load(folder), model or usual_model, activation or usual_activation
    recipe = task_for(data, model).recipe().with_values(steps=steps, batch_size=8, **changes)
    trial = make_trial(activation, model, recipe, task=data.task, formula=activation, **settings)
    return Parts(trial.with_changes(engine="reference"), resolve(model), data, None)
