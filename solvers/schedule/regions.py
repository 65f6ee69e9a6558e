"""The law of the runs in a region, as disjoint parts that each keep the atoms independent.

Masses are logarithms, since real priors seed on 1e-3000 of the runs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from solvers.model.instance import Instance
from solvers.model.priors import Prior
from solvers.model.signals import FiniteSignal, Signal, View, count_signal, log_sum
from solvers.schedule.plan import Region

Span = tuple[float, float]
_ALL: Span = (0.0, math.inf)
_NEAR_TABLE_END = -600.0  # a window this unlikely may feel the counts that a table leaves out


@dataclass(frozen=True, slots=True)
class Part:
    log_mass: float
    view: View  # conditional on the part


@dataclass(frozen=True, slots=True)
class _Box:
    log_share: Span
    spans: Mapping[str, Span]


class Population:
    """All runs of a stage, in which each atom is seen at its number of samples."""

    def __init__(self, instance: Instance, sees: Mapping[str, int]) -> None:
        self.instance, self.sees = instance, sees
        self.view = instance.view(sees)
        self._windows: dict[tuple[str, Span], tuple[float, Signal]] = {}

    def inside(self, region: Region, outside: Sequence[Region] = ()) -> list[Part]:
        """The runs in `region` and in none of `outside`. Empty parts are left out."""
        boxes = [_box(region)]
        for other in outside:
            boxes = [piece for box in boxes for piece in _subtract(box, _box(other))]
        parts = map(self._part, boxes)
        return [part for part in parts if part.log_mass > -math.inf]

    def _part(self, box: _Box) -> Part:
        low, high = box.log_share
        log_mass, view = high + math.log(-math.expm1(low - high)), dict(self.view)
        for key in box.spans.items():
            if key not in self._windows:
                name, span = key
                prior = self.instance.atoms[self.instance.index[name]].prior
                self._windows[key] = _restrict(prior, self.sees.get(name, 0), span)
            log_probability, view[key[0]] = self._windows[key]
            log_mass += log_probability
        return Part(log_mass, view)


def _box(region: Region) -> _Box:
    spans = {name: (window.low, window.high) for name, window in region.windows.items()}
    return _Box((-math.inf, region.log_share), spans)


def _split(span: Span, cut: Span) -> tuple[list[Span], Span | None]:
    """The pieces of `span` outside `cut`, and the piece inside it."""
    low, high = max(span[0], cut[0]), min(span[1], cut[1])
    if low >= high:
        return [span], None
    return [piece for piece in ((span[0], low), (high, span[1])) if piece[0] < piece[1]], (
        low,
        high,
    )


def _subtract(box: _Box, other: _Box) -> list[_Box]:
    """Peels off what sticks out of `other`, one coordinate at a time, so that nothing cancels."""
    outer, share = _split(box.log_share, other.log_share)
    pieces = [_Box(piece, box.spans) for piece in outer]
    if share is None:
        return pieces
    spans = dict(box.spans)
    for name, cut in other.spans.items():
        outer, inner = _split(spans.get(name, _ALL), cut)
        pieces += [_Box(share, {**spans, name: piece}) for piece in outer]
        if inner is None:
            break
        spans[name] = inner
    return pieces


def _restrict(prior: Prior, samples: int, span: Span) -> tuple[float, FiniteSignal]:
    """log P[successes + u in span], and the signal given that."""
    whole = count_signal(prior, samples)
    log_probability, signal = _window(whole, span)
    if log_probability < _NEAR_TABLE_END and span[1] > len(whole.mean) <= samples:
        return _window(count_signal(prior, samples, True), span)
    return log_probability, signal


def _window(signal: FiniteSignal, span: Span) -> tuple[float, FiniteSignal]:
    low, high = span[0], min(span[1], len(signal.mean))
    if low >= high:
        return -math.inf, signal
    first, stop = math.floor(low), math.ceil(high)
    log_mass = signal.log_mass[first:stop].copy()
    for count in {first, stop - 1}:
        log_mass[count - first] += math.log(min(high, count + 1) - max(low, count))
    total = log_sum(log_mass)
    if total == -math.inf:
        return total, signal
    return total, FiniteSignal(log_mass - total, signal.mean[first:stop])
