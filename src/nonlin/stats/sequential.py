"""Looking at results more than once: at which numbers of seeds, and at what price."""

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


def judging_divisor(judging: int) -> int:
    """Return what the error is divided by when a search judges finalists for the nth time.

    Only half of a two-sided test's error names a false winner. The shares 1, 1/2, 1/6, 1/12, ...
    add up to 2, so any number of judgings together stay within the error.

    >>> [judging_divisor(n) for n in (1, 2, 3, 4)]
    [1, 2, 6, 12]
    """
    return max(1, judging * (judging - 1))
