"""Keep a swap from being lost unnoticed between `save_pretrained` and `from_pretrained`.

Hugging Face's libraries rebuild a model from its configuration, which names the old activation.
They do report a tensor that they did not expect, so the saved weights get one that says so.
"""

import logging
from functools import partial
from typing import Any

import torch
from torch import nn

from nonlin.swapping.sites import Site

_log = logging.getLogger(__package__)
_MARK = "ACTIVATIONS_WERE_SWAPPED_call_nonlin_swap_again"
_ADVICE = (
    "from_pretrained will build this model with its old activation, not {}: "
    "swap it again, then load the saved weights with load_state_dict."
)


def guard_saving(model: nn.Module, sites: list[Site], name: str) -> list[str]:
    """Make each `save_pretrained` above a changed site leave a mark; return a caveat if due."""
    owners = {site.owner for site in sites}
    above = [module for module in model.modules() if not owners.isdisjoint(module.modules())]
    savers = [module for module in above if hasattr(type(module), "save_pretrained")]
    for saver in savers:
        if "save_pretrained" not in vars(saver):
            saver.register_load_state_dict_pre_hook(_drop_mark)  # type: ignore[no-untyped-call]
        vars(saver)["save_pretrained"] = partial(_save, saver, name)
    is_part_of_one = any(type(m).__module__.startswith("transformers.") for m in above)
    if is_part_of_one and not savers:  # What saves it is out of reach, so say it now.
        _log.warning(_ADVICE.format(name))
    return [_ADVICE.format(name)] if savers or is_part_of_one else []


def _save(model: Any, name: str, *args: Any, **options: Any) -> Any:
    _log.warning(_ADVICE.format(name))
    if options.get("state_dict") is not None:
        options["state_dict"] = {**options["state_dict"], _MARK: torch.ones(1)}
    with model.register_state_dict_post_hook(_add_mark):
        return type(model).save_pretrained(model, *args, **options)


def _add_mark(_: nn.Module, state: dict[str, Any], prefix: str, *__: object) -> None:
    state[prefix + _MARK] = torch.ones(1)


def _drop_mark(_: nn.Module, state: dict[str, Any], prefix: str, *__: object) -> None:
    state.pop(prefix + _MARK, None)
