"""Having workers build the user's code, to learn what it is before any stored trial is reused."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from nonlin.planning.activations import StudyActivation
from nonlin.runner import Job, Runner
from nonlin.training.jobs import Identified, identify_activation
from nonlin.usercode.identity import code_identity
from nonlin.usercode.packing import Packed

Call = tuple[dict[str, Any], dict[str, Any]]
"""A job's own arguments, and its shared ones."""

Key = TypeVar("Key", bound=Hashable)


def identify(
    runner: Runner,
    function: Callable[..., Identified],
    calls: Mapping[Key, Call],
    code_of: Callable[[Key], object],
) -> dict[Key, Identified]:
    """Make each call of `function` in a worker.

    Code that raises an error is known by its text instead. Its trials will show the error.
    """
    keys = list(calls)
    for number, key in enumerate(keys):
        runner.submit(Job(f"{function.__name__} {number}", function, *calls[key]))
    found = {keys[int(result.key.split()[1])]: result.value for result in runner.results()}
    return {key: found[key] or Identified(code_identity(code_of(key)), {}) for key in keys}


def with_identities(runner: Runner, activations: list[StudyActivation]) -> list[StudyActivation]:
    """Know each of the user's own activations by what it does, in place of its text."""
    calls: dict[Packed, Call] = {
        one.code: ({}, {"activation": one.code}) for one in activations if one.code
    }
    found = identify(runner, identify_activation, calls, lambda code: code.original)
    return [
        replace(one, code_hash=found[one.code].identity) if one.code else one for one in activations
    ]
