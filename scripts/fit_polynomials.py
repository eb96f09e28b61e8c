"""Write kernels/activation/functions_coefficients.py: python scripts/fit_polynomials.py > FILE.

Each polynomial interpolates its function at Chebyshev nodes, which is within a fraction of a
bit of the best possible, and has the fewest terms that keep the kernel within a few ULP.
"""

from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 60
HALF_LOG2 = mp.log(2) / 2 * 1.001


def normal_tail(q: mp.mpf) -> mp.mpf:
    z = 4 * q / (1 - q)
    return ((z + 4) * mp.ncdf(-z) * mp.exp(z * z / 2) - 2) / q


def erfc_tail(q: mp.mpf) -> mp.mpf:
    z = 3 * q / (1 - q)
    return ((1 + 2 * z) * mp.erfc(z) * mp.exp(z * z) - 1) / q


def odd_part(function: Callable[[mp.mpf], mp.mpf]) -> Callable[[mp.mpf], mp.mpf]:
    """P such that function(s) = s + s³·P(s²)."""
    return lambda y: (function(mp.sqrt(y)) / mp.sqrt(y) - 1) / y


# What each approximates, the function, and for float32 and float64 (low, high, terms).
FITS = {
    "EXP": (
        "exp(r) = 1 + r + r²·P(r)",
        lambda r: mp.hyp1f1(1, 3, r) / 2,
        (-HALF_LOG2, HALF_LOG2, 5),
        (-HALF_LOG2, HALF_LOG2, 11),
    ),
    "ATANH": (
        "2·atanh(s) = 2s + s³·P(s²)",
        lambda y: 2 * odd_part(mp.atanh)(y),
        (0, 1 / 9, 4),
        (0, 1 / 9, 10),
    ),
    "NORMAL_TAIL": (
        "Φ(−z) = exp(−z²/2)·(2 + q·P(q))/(z + 4), where q = z/(z + 4)",
        normal_tail,
        (0, 13.3 / 17.3, 9),
        (0, 37.7 / 41.7, 23),
    ),
    "ERFC": (
        "erfc(z) = exp(−z²)·(1 + q·P(q))/(1 + 2z), where q = z/(z + 3)",
        erfc_tail,
        (0, 9.4 / 12.4, 11),
        (0, 26.7 / 29.7, 24),
    ),
    "ERF": (
        "erf(s) = s + s·P(s²)",
        lambda y: mp.erf(mp.sqrt(y)) / mp.sqrt(y) - 1,
        (0, 1, 7),
        (0, 1, 12),
    ),
    "SIN": ("sin(r) = r + r³·P(r²)", odd_part(mp.sin), (0, 0.62, 3), (0, 0.62, 7)),
    "COS": (
        "cos(r) = 1 + r²·P(r²)",
        lambda y: (mp.cos(mp.sqrt(y)) - 1) / y,
        (0, 0.62, 4),
        (0, 0.62, 7),
    ),
    "ATAN": ("atan(s) = s + s³·P(s²)", odd_part(mp.atan), (0, 1, 9), (0, 1, 21)),
}


def main() -> None:
    print('"""Polynomials P, highest power first. Written by scripts/fit_polynomials.py."""')
    print("\n# fmt: off")
    for name, (meaning, function, *cases) in FITS.items():
        print(f"# {meaning}\n{name} = {{")
        for dtype, (low, high, terms) in zip(("float32", "float64"), cases, strict=True):
            numbers = [f"{float(c)!r}," for c in mp.chebyfit(function, [low, high], terms)]
            rows = (" ".join(numbers[i : i + 3]) for i in range(0, terms, 3))
            print(f'    "{dtype}": (', *rows, sep="\n        ", end="\n    ),\n")
        print("}")


if __name__ == "__main__":
    main()
