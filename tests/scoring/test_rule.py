import numpy as np
import pytest
from pydantic import ValidationError

from solvers.game.rules.scorecards import Card, Limit, Scorecards, Term
from solvers.model.signals import FiniteSignal
from tests.scoring.oracle import beta, make, random_prior, see, states


def rule(*cards):
    return Scorecards(kind="scorecards", cards=list(cards))


def random_card(rng, view, box):
    """Thresholds often fall exactly on outcomes."""
    terms = [
        Term(
            atom=name,
            start=float(rng.choice(signal.mean)),
            step=float(rng.choice([-0.125, -0.07, 0.0, 0.05, 0.125])),
            count=int(rng.integers(1, 12)),
        )
        for name, signal in view.items()
        if rng.random() < 0.7
    ]
    return Card(action=["a0"], weight=0.5, box=box, terms=terms, cut=int(rng.integers(0, 15)))


@pytest.mark.parametrize("seed", range(60))
def test_moments_are_the_sums_of_decisions_over_all_states(seed):
    rng = np.random.default_rng(seed)
    instance = make([random_prior(rng) for _ in range(4)])
    view = instance.view({name: int(rng.choice([0, 2, 6])) for name in instance.names})
    edge, other = (float(rng.choice(view[name].mean)) for name in ("a1", "a2"))
    low = [Limit(atom="a1", below=edge)]
    high = [Limit(atom="a1", at_least=edge), Limit(atom="a2", at_least=other, below=other + 0.3)]
    cards = rule(*(random_card(rng, view, box) for box in (low, low, high, high)))
    mass, means = states(view)

    decisions = cards.decide(dict(zip(view, means.T, strict=True)), len(mass))
    moments = cards.moments(view)

    assert decisions.sum(axis=1).max() <= 1
    np.testing.assert_allclose(moments.mass, mass @ decisions, rtol=1e-12)
    np.testing.assert_allclose(moments.moment, (decisions.T * mass) @ means, rtol=1e-12)


def test_a_very_rare_card_keeps_its_relative_accuracy():
    signal = FiniteSignal(np.log([1e-40, 1.0]), np.array([0.25, 0.75]))
    view = {f"a{i}": signal for i in range(6)}
    terms = [Term(atom=name, start=0.5, step=1.0, count=2) for name in view]
    moments = rule(Card(action=["a0"], terms=terms, cut=1)).moments(view)
    assert moments.mass[0] == pytest.approx(6e-200, rel=1e-12, abs=0)
    assert moments.moment[0, 0] == pytest.approx((5 * 0.25 + 0.75) * 1e-200, rel=1e-12, abs=0)


def test_moments_of_rates_that_are_seen_exactly():
    view = see(make([beta(1, 1)] * 3), "infinite")
    term = Term(atom="a0", start=0.75, step=-0.25, count=3)
    card = Card(action=["a0"], box=[Limit(atom="a1", below=0.2)], terms=[term], cut=1)
    moments = rule(card).moments(view)
    np.testing.assert_allclose(moments.mass, [0.1])
    np.testing.assert_allclose(moments.moment, [[0.075, 0.01, 0.05]])


def test_a_card_without_terms_or_box_always_fires():
    cards = rule(Card(action=["a1"]))
    moments = cards.moments(see(make([beta(1, 3), beta(1, 1)]), 5))
    np.testing.assert_allclose(moments.moment, [[0.25, 0.5]])
    assert cards.decide({}, 2).tolist() == [[1.0], [1.0]]


def test_overlapping_boxes_may_not_weigh_more_than_one():
    low = Card(action=["a"], box=[Limit(atom="a", below=0.5)])
    high = Card(action=["b"], box=[Limit(atom="a", at_least=0.5)])
    assert rule(low, high).reads == {"a"}
    for box in [Limit(atom="a", at_least=0.49)], [Limit(atom="b", at_least=0.5)], []:
        with pytest.raises(ValidationError, match="overlap"):
            rule(low, Card(action=["b"], weight=0.01, box=box))


def test_an_atom_scores_once_on_a_card():
    term = Term(atom="a", start=0.0, step=0.1, count=3)
    with pytest.raises(ValidationError, match="duplicate"):
        Card(action=["a"], terms=[term, term])


def test_a_card_too_large_to_check_is_refused():
    terms = [Term(atom=name, start=0.0, step=1e-6, count=10**6) for name in "abc"]
    with pytest.raises(ValidationError, match="too many points"):
        rule(Card(action=["a"], terms=terms, cut=10**6))
