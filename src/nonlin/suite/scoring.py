"""From what a user asked for to a scorecard. If all is stored, no PyTorch or data is needed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nonlin.driver.launch import open_driver
from nonlin.errors import NonlinError, check_keys
from nonlin.files import user_path
from nonlin.leaderboard.board import Board, Placing, judged_together, read_boards
from nonlin.leaderboard.stored import FunctionRuns
from nonlin.planning.activations import StudyActivation, study_activations
from nonlin.suite.matching import known_name
from nonlin.suite.scorecard import USUAL_FOLDER, Leaderboard, Scorecard
from nonlin.suite.seeds import Seeds

_WHERE = ("workers", "device", "ray", "progress")


def bench(
    activations: Any, tasks: Any, options: Mapping[str, Any], command: str
) -> Scorecard | Leaderboard:
    """Check everything, train what is not stored, and write the page."""
    check_keys(options, ("seeds", "out", "fresh", *_WHERE), "bench", "option")
    given = {name: value for name, value in options.items() if value is not None}
    boards = read_boards(tasks)
    folder = user_path(given.get("out", USUAL_FOLDER))
    if activations is None:
        return _leaderboard(Leaderboard(boards, folder), given)

    seeds = Seeds.asked(given.get("seeds"))
    functions = {function.label: function for function in study_activations(activations)}
    Scorecard.check_place(folder)
    placings = [_before_training(one, board) for one in functions.values() for board in boards]
    placings = judged_together(placings, seeds.looks)
    notes: list[str] = []
    if any(map(seeds.missing, placings)):
        with open_driver(**{name: given[name] for name in _WHERE if name in given}) as driver:
            from nonlin.suite.training import Training

            training = Training(driver, command, folder, seeds, given.get("fresh", False))
            placings, notes = training.run(functions, placings)
    scorecard = Scorecard(boards, placings, folder, command, notes)
    scorecard.write()
    return scorecard


def _leaderboard(leaderboard: Leaderboard, given: Mapping[str, Any]) -> Leaderboard:
    for name in ("seeds", "fresh"):
        if given.get(name):
            raise NonlinError(
                f"{name} goes with an activation to score; the leaderboard is stored."
            )
    if "out" in given:
        leaderboard.write()
    return leaderboard


def _before_training(function: StudyActivation, board: Board) -> Placing:
    if name := known_name(function, board):
        return replace(board.known[name], label=function.label)
    return Placing(board, function.label, FunctionRuns(name=function.label))
