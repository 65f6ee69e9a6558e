"""Upper bounds on E[G₊] for a convex function G of independent rates, with relative accuracy.

Each prior is spread onto nodes with its mean kept, which can only raise a convex expectation.
E[G₊] then comes from the transform E[exp(sG)], by a quadrature whose errors are all positive.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from solvers.model.priors import DiscretePrior, Prior
from solvers.model.signals import RateSignal
from solvers.types import Floats

Complexes = NDArray[np.complex128]

BLUR = 0.12  # the deviation of the noise that is added to G, in units of 1 / tilt
CUTOFF = 2.4 / BLUR  # the last frequency, in units of the tilt
ROUNDING = 1e-12
_SCORES = 6 * np.sinh(np.linspace(0, math.asinh(5), 160))  # normal scores of the nodes, up to 30
_TILTS = np.sinh(np.linspace(-7, 7, 57))  # in units of 1 / deviation


@dataclass(frozen=True)
class Spread:
    nodes: Floats
    mass: Floats  # positive
    lost: float  # the probability beyond the outer nodes
    continuous: bool

    @cached_property
    def mean(self) -> float:
        return float(self.mass @ self.nodes)

    @cached_property
    def deviation(self) -> float:
        return max(math.sqrt(self.mass @ (self.nodes - self.mean) ** 2), 1e-9)

    def tilted(self, tilt: float | Floats) -> tuple[Floats, Floats]:
        """The masses reweighted by exp(tilt · rate), and log E[exp(tilt · rate)]."""
        logs = np.log(self.mass) + np.multiply.outer(tilt, self.nodes)
        peak = logs.max(axis=-1, keepdims=True)
        shares = np.exp(logs - peak)
        total = shares.sum(axis=-1, keepdims=True)
        return shares / total, (peak + np.log(total))[..., 0]

    def log_transform(self, weight: float, points: Complexes) -> Complexes:
        """log E[exp(s · weight · rate)] for points s that share their real part."""
        mass, scale = self.tilted(weight * points[0].real)
        waves = np.exp(1j * np.outer(weight * points.imag, self.nodes))
        return np.asarray(scale + np.log(waves @ mass + 1e-300))

    @cached_property
    def _curve(self) -> tuple[Floats, Floats, Floats]:
        tilts = _TILTS / self.deviation
        mass, scale = self.tilted(tilts)
        means = np.maximum.accumulate(mass @ self.nodes)
        return means, tilts, np.maximum(tilts * means - scale, 0)

    def tilt_to(self, level: float) -> float:
        """About the tilt that moves the mean to `level`."""
        return float(np.interp(level, self._curve[0], self._curve[1]))

    def cost(self, levels: Floats) -> Floats:
        """About the Chernoff exponent of a rate at each level."""
        means, tilts, costs = self._curve
        beyond = np.maximum(np.maximum(means[0] - levels, levels - means[-1]), 0)
        return np.asarray(np.interp(levels, means, np.sqrt(costs)) ** 2 + tilts[-1] * beyond)


def quantile_nodes(prior: Prior, scores: Floats) -> Floats:
    """The rates at these normal scores on both sides, or the values of a discrete prior."""
    from scipy.special import betaincinv, ndtr  # slow to import

    if isinstance(prior, DiscretePrior):
        return np.unique(prior.support[0])
    tails = ndtr(-scores)
    low, high = (
        betaincinv(prior.alpha, prior.beta, tails),
        betaincinv(prior.beta, prior.alpha, tails),
    )
    nodes = np.concatenate([low, 1 - high, [prior.mean]])
    return np.unique(nodes[np.isfinite(nodes)])


def spread_of(prior: Prior) -> Spread:
    if isinstance(prior, DiscretePrior):
        values, weights = np.array(prior.support)
        return Spread(values, weights, 0.0, False)
    nodes = quantile_nodes(prior, _SCORES)
    even = np.linspace(0, 1, 65)
    nodes = np.union1d(nodes, even[(even > nodes[0] - 1e-9) & (even < nodes[-1] + 1e-9)])
    cells, moments = RateSignal(prior.alpha, prior.beta).bins(nodes)
    inner = cells[1:-1]
    upper = np.clip(moments[1:-1] - inner * nodes[:-1], 0, inner * np.diff(nodes)) / np.diff(nodes)
    mass = np.append(inner - upper, 0) + np.append(0, upper)
    return Spread(nodes[mass > 0], mass[mass > 0], float(cells[0] + cells[-1]), True)


def contour(tilt: float, log_chernoff: float) -> Complexes:
    """The points at which `positive_part` needs a transform whose value at `tilt` is given."""
    period = 12 + 5 * math.sqrt(2 * min(max(-log_chernoff, 0.0), 200))
    steps = math.ceil(CUTOFF * period / (2 * math.pi))
    return np.asarray(tilt * (1 + 1j * np.linspace(0, CUTOFF, steps + 1)), dtype=np.complex128)


def positive_part(transform: Complexes, points: Complexes) -> Floats:
    """At least E[G₊], from E[exp(sG)] at the points of a `contour`, along the last axis.

    E[G₊] is the integral of E[exp(sG)] / (2πi s²). Gaussian noise on G raises it and makes the
    integrand decay, the trapezoid rule adds positive aliases, and the cut tail is added in full.
    """
    tilt = points[0].real
    scaled = points / tilt
    weights = np.exp((BLUR * scaled) ** 2 / 2) / scaled**2 * scaled[1].imag / math.pi
    weights[0] /= 2
    tail = math.exp(BLUR**2 * (1 - CUTOFF**2) / 2) / (math.pi * BLUR**2 * CUTOFF**3)
    return np.asarray(((transform @ weights).real + tail * transform[..., 0].real) / tilt)


def linear_gain(spreads: list[Spread], weights: Floats, shift: float, tilt: float) -> float:
    """At least E[(⟨weights, rates⟩ + shift)₊]."""
    terms = [(spreads[i], weights[i]) for i in np.flatnonzero(weights)]
    log_chernoff = tilt * shift + sum(float(s.tilted(tilt * w)[1]) for s, w in terms)
    if log_chernoff > 100:
        return math.inf
    points = contour(tilt, log_chernoff)
    logs = points * shift + sum(spread.log_transform(weight, points) for spread, weight in terms)
    return float(positive_part(np.exp(logs), points))


def ratio(mean: float, gain: float, unseen: float) -> float:
    """At most max(1, E[G₋] / E[G₊]), from upper bounds on E[G] and E[G₊] that omit `unseen`."""
    if not mean + unseen < 0 <= gain:
        return 1.0
    return 1 - (1 - 1e-6) * (mean + unseen) / (gain + unseen + 1e-280)
