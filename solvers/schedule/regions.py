"""The law of the runs in a region, as disjoint parts that each keep the atoms independent.

Masses are logarithms, since real priors seed on 1e-3000 of the runs.
"""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from solvers.model.instance import Instance
from solvers.model.screening import Checks, screen
from solvers.model.signals import FiniteSignal, View, log_sum
from solvers.model.windows import Span, WindowSignal, window
from solvers.schedule.plan import Region

_ALL: Span = (0.0, math.inf)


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

    def __init__(
        self,
        instance: Instance,
        sees: Mapping[str, int],
        checks: Mapping[str, Checks] | None = None,
    ) -> None:
        self.screened = {
            name: screen(instance.prior(name), own)
            for name, own in (checks or {}).items()
            if name in sees
        }
        self.view = {**instance.view(sees), **{n: s.signal for n, s in self.screened.items()}}
        self._window = lru_cache(6 * len(sees))(partial(_window, instance, sees))

    def inside(
        self, region: Region, outside: Sequence[Region] = (), reads: Container[str] | None = None
    ) -> list[Part]:
        """The runs in `region` and in none of `outside`. Empty parts are left out.

        If rules will read only the atoms in `reads`, parts that differ in others are pooled.
        """
        boxes, parts = [_box(region)], list[Part]()
        for number, other in enumerate(map(_box, outside), start=1):
            unread = (
                {}
                if reads is None or number < len(outside)
                else {name: cut for name, cut in other.spans.items() if name not in reads}
            )
            peeled = [
                _peel(box, other, [n for n in other.spans if n not in unread]) for box in boxes
            ]
            boxes = [piece for pieces, _ in peeled for piece in pieces]
            parts = [p for _, core in peeled if core and unread for p in self._pooled(core, unread)]
        return self._parts(boxes) + parts

    def _parts(self, boxes: Sequence[_Box]) -> list[Part]:
        parts = []
        for box in boxes:
            signals = {name: self._window(name, span) for name, span in box.spans.items()}
            low, high = box.log_share
            log_share = high + math.log(-math.expm1(low - high))
            log_mass = log_share + sum(signal.log_probability for signal in signals.values())
            parts.append(Part(log_mass, {**self.view, **signals}))
        return [part for part in parts if part.log_mass > -math.inf]

    def _pooled(self, box: _Box, cuts: Mapping[str, Span]) -> list[Part]:
        """The runs of a box that miss some cut, as one part in which those atoms are their means.

        Piece k holds the runs in which the k-th atom is the first to miss its cut.
        """
        if not (found := self._parts([box])):
            return []
        (whole,), rows = found, []
        for name, cut in cuts.items():
            span = box.spans.get(name, _ALL)
            outer, inner = _split(span, cut)
            rows.append(
                [self._law(name, spans) for spans in ([span], [inner] if inner else [], outer)]
            )
        (log_all, mean), (log_in, mean_in), (log_out, mean_out) = np.transpose(rows, (1, 2, 0))
        log_pieces = np.append(0.0, np.cumsum(log_in - log_all)[:-1]) + log_out - log_all
        if (log_total := log_sum(log_pieces)) == -math.inf:
            return []
        pieces = np.exp(log_pieces - log_total)
        pieces /= pieces.sum()
        earlier = np.append(0.0, np.cumsum(pieces)[:-1])
        means = earlier * mean + pieces * mean_out + (1 - earlier - pieces) * mean_in
        known = {n: FiniteSignal(np.zeros(1), m) for n, m in zip(cuts, means[:, None], strict=True)}
        return [Part(whole.log_mass + log_total, {**whole.view, **known})]

    def _law(self, name: str, spans: Sequence[Span]) -> tuple[float, float]:
        """The log probability of these spans, and the atom's mean within them."""
        log_total, mean = -math.inf, 0.0
        for signal in (self._window(name, span) for span in spans):
            if signal.log_probability > -math.inf:
                log_total = float(np.logaddexp(log_total, signal.log_probability))
                mean += math.exp(signal.log_probability - log_total) * (signal.expectation - mean)
        return log_total, mean


def _window(instance: Instance, sees: Mapping[str, int], name: str, span: Span) -> WindowSignal:
    return window(instance.prior(name), sees.get(name, 0), span)


def _box(region: Region) -> _Box:
    spans = {name: (window.low, window.high) for name, window in region.windows.items()}
    return _Box((-math.inf, region.log_share), spans)


def _split(span: Span, cut: Span) -> tuple[list[Span], Span | None]:
    """The pieces of `span` outside `cut`, and the piece inside it."""
    low, high = inner = max(span[0], cut[0]), min(span[1], cut[1])
    if low >= high:
        return [span], None
    return [piece for piece in ((span[0], low), (high, span[1])) if piece[0] < piece[1]], inner


def _peel(box: _Box, other: _Box, names: Sequence[str]) -> tuple[list[_Box], _Box | None]:
    """What sticks out of `other` in the coin and in these atoms, and the box that is left.

    Coordinates are peeled one at a time, so that nothing cancels.
    """
    outer, share = _split(box.log_share, other.log_share)
    pieces = [_Box(piece, box.spans) for piece in outer]
    if share is None:
        return pieces, None
    spans = dict(box.spans)
    for name in names:
        outer, inner = _split(spans.get(name, _ALL), other.spans[name])
        pieces += [_Box(share, {**spans, name: piece}) for piece in outer]
        if inner is None:
            return pieces, None
        spans[name] = inner
    return pieces, _Box(share, spans)
