"""The numbers of seeds at which a study looks at its results."""

from nonlin.errors import NonlinError

LOOKS = (5, 10, 20, 40)
SEEDS = LOOKS[0]


def looks(most: int | None = None) -> tuple[int, ...]:
    """Return the looks up to a cap on the seeds, which becomes the last look.

    >>> looks(12)
    (5, 10, 12)
    """
    if most is None or most >= LOOKS[-1]:
        return LOOKS
    if most < 2:
        raise NonlinError(f"max_seeds cannot be {most}: a verdict needs two seeds or more.")
    return (*(look for look in LOOKS if look < most), most)
