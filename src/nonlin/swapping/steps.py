"""A swap from start to end: find, choose, replace, account."""

from torch import nn

from nonlin.errors import NonlinError
from nonlin.nn import ActivationLike, factory, needs_channels
from nonlin.swapping import account, pretrained, replace
from nonlin.swapping.account import AccountLine, Changes
from nonlin.swapping.choose import Kinds, Paths, Selection, choose
from nonlin.swapping.find import find
from nonlin.swapping.running import rehearsing
from nonlin.swapping.running.snapshot import undone_on_error


def swap(
    model: nn.Module,
    activation: ActivationLike,
    *,
    example: object = None,
    kinds: Kinds = None,
    paths: Paths = None,
    skip: Paths = None,
) -> Changes:
    """Replace the hidden activations of a model, in place, and say what became of each.

    `example` is an input: a tensor, a tuple of arguments or a dict of keyword arguments. With
    it the model is also run, to count channels, find what reading cannot, and check the swap.
    `kinds` ("relu", nn.GELU) and `paths` ("layer4", "blocks.*.mlp") narrow the swap, and `skip`
    takes paths out of it. Gates and output layers change only if `kinds` or `paths` names them.
    After an error the model is as it was.
    """
    if not isinstance(model, nn.Module):
        raise NonlinError(f"swap takes a torch.nn.Module first, not {type(model).__name__}.")
    make, per_channel = factory(activation), needs_channels(activation)
    if per_channel and example is None:
        raise NonlinError(
            "This activation has parameters for each channel, which swap counts by running the "
            "model: pass an input as example=."
        )

    sites = find(model)
    if example is not None:
        sites += rehearsing.refine(model, sites, example)

    chosen, kept, missed = choose(sites, Selection(sites, kinds, paths, skip), per_channel)

    modules = replace.build(model, chosen, make)
    name = account.name_of(activation, modules)
    with undone_on_error(model):
        caveats = replace.close_fast_paths(model, chosen)
        replace.install(sites, modules)
        if example is not None and modules:
            rehearsing.check_that_it_runs(model, example)
        caveats += pretrained.guard_saving(model, chosen, name)

    return account.report(name, modules, kept, missed, caveats, traced=example is not None)


def trace_activations(model: nn.Module, example: object) -> list[AccountLine]:
    """Run the model, and list the activations that ran outside the modules that nonlin made.

    It watches PyTorch's operators, so it sees into TorchScript and fused layers. Gates and output
    layers are listed too. The model is left as it was.
    """
    return [
        AccountLine(site.path, site.kind.name)
        for site in rehearsing.foreign_activations(model, example)
    ]
