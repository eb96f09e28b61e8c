"""Differential equations in two variables, each with its exact solution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Equation(ABC):
    """Points are N×2, within `corners`, and values have one number for each point."""

    test_hidden: bool = False

    word: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raised when the equation changes, so that stored trials are not reused."""
    corners: ClassVar[tuple[tuple[float, float], tuple[float, float]]]
    axes: ClassVar[str]
    curved: ClassVar[int]
    """The Laplacian is taken over this many of the coordinates, from the first."""
    task: ClassVar[str] = "pde"

    @property
    def name(self) -> str:
        return self.word + " (scored on validation)" * self.test_hidden

    @property
    def fingerprint(self) -> str:
        return f"{self.word}-{self.revision}" + "-hidden" * self.test_hidden

    @abstractmethod
    def freedom(self, points: Tensor) -> Tensor:
        """A factor on the network's values, which is zero wherever a condition fixes u."""

    def fixed(self, points: Tensor) -> Tensor:
        """What is then added, to meet the boundary and initial conditions."""
        return points.new_zeros(len(points))

    @abstractmethod
    def residual(self, jet: Tensor, points: Tensor) -> Tensor:
        """How far u is from satisfying the equation, given its value, slopes and Laplacian."""

    @abstractmethod
    def exact(self, points: Tensor) -> Tensor: ...


class Helmholtz(Equation):
    """-Δu - k²u = k² sin(kx) sin(ky) with k = 4π, and u = 0 on the edge of the unit square."""

    word = "helmholtz"
    corners = (0.0, 0.0), (1.0, 1.0)
    axes = "x down, y across"
    curved = 2
    k = 4 * math.pi

    def freedom(self, points: Tensor) -> Tensor:
        x, y = (4 * points * (1 - points)).unbind(1)
        return x * y

    def residual(self, jet: Tensor, points: Tensor) -> Tensor:
        u, _, _, laplacian = jet.unbind()
        return laplacian / self.k**2 + u + self.exact(points)

    def exact(self, points: Tensor) -> Tensor:
        x, y = torch.sin(self.k * points).unbind(1)
        return x * y


class Burgers(Equation):
    """u_t + u u_x = nu u_xx with nu = 0.01/π, from u = -sin(πx), with u = 0 at x = ±1, to t = 1."""

    word = "burgers"
    corners = (-1.0, 0.0), (1.0, 1.0)
    axes = "x down, time across"
    curved = 1
    viscosity = 0.01 / math.pi
    _NODES = 128

    def freedom(self, points: Tensor) -> Tensor:
        x, t = points.unbind(1)
        return t * (1 - x * x)

    def fixed(self, points: Tensor) -> Tensor:
        return -torch.sin(math.pi * points[:, 0])

    def residual(self, jet: Tensor, points: Tensor) -> Tensor:
        u, u_x, u_t, u_xx = jet.unbind()
        return u_t + u * u_x - self.viscosity * u_xx

    def exact(self, points: Tensor) -> Tensor:
        """The Cole-Hopf solution, whose two integrals are taken by Gauss-Hermite quadrature."""
        nodes, weights = map(torch.from_numpy, np.polynomial.hermite.hermgauss(self._NODES))
        x, t = points[:, :1], points[:, 1:]
        angles = math.pi * (x - (4 * self.viscosity * t).sqrt() * nodes)
        shares = torch.softmax(weights.log() - angles.cos() / (2 * math.pi * self.viscosity), 1)
        return -(shares * angles.sin()).sum(1)


EQUATIONS: dict[str, Callable[..., Equation]] = {kind.word: kind for kind in (Helmholtz, Burgers)}
