"""Adding seeds, look by look, for only those activations whose verdict is still undecided."""

from nonlin.strategies.grid import with_seeds
from nonlin.strategies.ledger import Ledger, Strategy
from nonlin.study import Entry
from nonlin.study.comparison import compare


def until_decided(ledger: Ledger) -> Strategy:
    """Go on from a finished first look. A look is judged once all its trials have ended."""
    while trials := _next_look(ledger):
        ledger.ask(trials)
        yield from ledger.wait_for(trials)


def _next_look(ledger: Ledger) -> list[Entry]:
    trials = (
        entry
        for comparison in compare(ledger.study())
        for one in comparison.contenders
        for entry in with_seeds([one.entry], range(comparison.next_looks.get(one.label, 0)))
    )
    return [entry for entry in trials if not ledger.was_asked(entry)]
