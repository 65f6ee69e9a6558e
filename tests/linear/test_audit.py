import math
import time
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.thompson.linear.audit import LinearAuditRequest, audit_linear
from solvers.thompson.linear.model import Rewards
from solvers.thompson.linear.priors import GaussianPrior
from solvers.thompson.linear.rounds import ClosedForm, Story
from tests.linear.cases import BOX, DISC, TRIANGLE, audit, circle, gap, gaussian, simulated_gaps

EXAMPLES = Path(__file__).parents[2] / "examples"
COUNTEREXAMPLE = {"actions": [[1, 0], [-1, 0], [1.8, 0.6]], "prior": gaussian([0, 0]), "round": 2}
THREE = [[1, 0], [-0.6, 0.8], [0, -1]]


def example(name):
    request = LinearAuditRequest.model_validate_json((EXAMPLES / name).read_text())
    return audit_linear(request, Budget())


def sector_mean(start, end):
    """Of a standard normal vector, given that its angle lies between these two."""
    sweep = np.array([math.sin(end) - math.sin(start), math.cos(start) - math.cos(end)])
    return math.sqrt(math.pi / 2) * sweep / (end - start)


def test_proposition_3_8_by_integration():
    # Round 1 is independent of the truth, and its reward reveals the projection on that action.
    actions, edges = np.array(COUNTEREXAMPLE["actions"]), (-math.pi / 2, math.atan(-4 / 3))
    top = math.pi - math.atan(2.8 / 0.6)
    shares = np.array([edges[1] - edges[0], 1.5 * math.pi - top, top - edges[1]]) / (2 * math.pi)
    means = actions * (actions @ sector_mean(*edges) / (actions**2).sum(axis=1))[:, None]
    assert shares @ means @ (actions[2] - actions[0]) == pytest.approx(0.1772578, abs=5e-8)


def test_proposition_3_8():
    result = example("linear_audit.json")
    found = gap(result, 0, 2)
    assert (result.verdict, result.method, result.converged) == ("not_bic", "exact_draws", True)
    assert found.lower < -0.1772578 < found.upper
    assert max(g.upper - g.estimate for g in result.gaps) <= 0.01


@pytest.mark.parametrize("noise", [0.5, 2])
def test_noise_shrinks_the_gap_of_proposition_3_8(noise):
    found = gap(audit(**COUNTEREXAMPLE, noise=noise), 0, 2)
    assert found.lower < -0.1772578 / (1 + noise**2) < found.upper < 0


@pytest.mark.parametrize(
    ("second", "least", "verdict"), [(0.5, 0.11924, "bic"), (100, -0.04689, "not_bic")]
)
def test_more_data_can_break_bic(second, least, verdict):
    actions, gram = np.array(circle(8)), np.diag([0.5, second])
    law = GaussianPrior.model_validate(gaussian([0, 0])).law(Budget())
    story = Story(law, Rewards(False, False, 1.0), actions, actions, np.zeros(8), gram**0.5, [], 1)
    cones = [sector_mean((k - 0.5) * math.pi / 4, (k + 0.5) * math.pi / 4) for k in range(8)]
    means = ClosedForm(story).values(np.array(cones).T)
    exact = means.diagonal()[:, None] - means.T
    assert exact[~np.eye(8, dtype=bool)].min() == pytest.approx(least, abs=5e-6)

    start = {"gram": gram.tolist()}
    result = audit(actions=circle(8), prior=gaussian([0, 0]), noise=1, round=1, warm_start=start)
    assert (result.verdict, result.method) == (verdict, "closed_form")
    assert all(g.lower < exact[g.recommended, g.alternative] < g.upper for g in result.gaps)


@pytest.mark.parametrize(
    ("prior", "noise", "logistic", "rounds"),
    [
        (gaussian([0.3, -0.2], [[1, 0.4], [0.4, 0.6]]), 1.0, False, 1),
        (gaussian([0.3, -0.2], [[1, 0.4], [0.4, 0.6]]), 1.0, False, 3),
        (gaussian([0.3, -0.2], [[4, 1], [1, 3]]), None, True, 3),
        (gaussian([0.3, -0.2]), 0.25, True, 2),
        ({"kind": "ball", "center": [0.2, 0], "radius": 0.8}, 0.5, False, 3),
        (BOX, None, False, 3),
        (TRIANGLE, 0.5, False, 2),
    ],
)
def test_gaps_match_a_plain_simulation(prior, noise, logistic, rounds):
    earlier = [[[1, 0], [0, 1]], [[0.6, 0.6], [-1, 0], [0, -1]]]
    result = audit(
        actions=THREE,
        earlier_actions=earlier,
        warm_start={"actions": [[0.8, 0.6]], "counts": [1]},
        prior=prior,
        noise=noise,
        rewards="binary" if noise is None else "gaussian",
        link="logistic" if logistic else "identity",
        round=rounds,
        slack=1,
        tolerance=0.015,
    )
    menus, rng = [*earlier[: rounds - 1], THREE], np.random.default_rng(5)
    gaps, errors = simulated_gaps(
        prior, [[0.8, 0.6]], menus, noise=noise, logistic=logistic, runs=20_000, rng=rng
    )
    assert len(result.gaps) == 6
    for g in result.gaps:
        pair = g.recommended, g.alternative
        assert abs(g.estimate - gaps[pair]) < math.hypot(g.upper - g.estimate, 3.5 * errors[pair])


def test_without_noise_a_spanning_warm_start_reveals_the_truth():
    start = {"counts": [1, 1, 0, 0]}
    result = audit(actions=circle(4), prior=DISC, noise=0, round=3, warm_start=start)
    found = gap(result, 0, 1)
    assert found.lower < 4 * math.sqrt(2) / (3 * math.pi) < found.upper  # a quarter disc's centroid


@pytest.mark.parametrize(("noise", "plays"), [(0, 1), (1e-9, 1), (0.01, 10**15)])
def test_a_posterior_that_is_a_point_needs_no_mixing(noise, plays):
    fields = {"actions": circle(5), "prior": TRIANGLE, "noise": noise, "round": 2, "tolerance": 0.1}
    assert audit(**fields, warm_start={"counts": [0, plays, plays, 0, 0]}).verdict == "bic"


def test_a_wide_prior_saturates_the_logistic_link():
    # One reward all but reveals the sign of ℓ.
    fields = {"actions": [[1], [-1]], "prior": gaussian([0], [[1e6]]), "link": "logistic"}
    assert gap(audit(**fields, round=2), 0, 1).estimate == pytest.approx(1, abs=0.02)


def test_without_noise_one_play_reveals_one_coordinate():
    square = {"kind": "box", "lower": [-1, -1], "upper": [1, 1]}
    start = {"counts": [1, 0, 0, 0]}
    result = audit(actions=circle(4), prior=square, noise=0, round=1, warm_start=start)
    assert gap(result, 0, 1).lower < 2 / 3 < gap(result, 0, 1).upper
    assert gap(result, 1, 3).lower < 0 < gap(result, 1, 3).upper
    assert result.verdict == "undecided"  # that gap is exactly 0


DIAMOND = {"kind": "polytope", "normals": [[1, 2], [-1, -2], [1, -1], [-1, 1]], "offsets": [1] * 4}


@pytest.mark.parametrize("link", ["identity", "logistic"])
@pytest.mark.parametrize("prior", [gaussian([0, 0]), DISC, DIAMOND])
def test_the_first_round_of_a_centred_prior_is_exactly_bic(prior, link):
    result = audit(actions=THREE, prior=prior, noise=1, round=1, link=link)
    assert result.verdict == "bic"
    assert max(max(-g.lower, g.upper) for g in result.gaps) < 1e-12


def test_an_action_too_rare_to_draw_is_still_judged():
    # Action 1 is best with probability 6e-16. Given that, ℓ has the mean 8 − φ(8)/Φ(−8).
    fields = {"actions": [[1], [-1]], "prior": gaussian([8]), "noise": 1, "round": 1}
    result = audit(**fields, warm_start={"counts": [9, 0]})
    tail = 8 - math.exp(-32) / math.sqrt(2 * math.pi) / (math.erfc(8 / math.sqrt(2)) / 2)
    assert gap(result, 1, 0).lower < -2 * (0.1 * 8 + 0.9 * tail) < gap(result, 1, 0).upper
    assert result.verdict == "not_bic"
    assert audit(**fields, warm_start={"counts": [99, 0]}).verdict == "bic"


@pytest.mark.parametrize("prior", [gaussian([0, 0]), DISC, BOX, TRIANGLE])
def test_actions_that_are_never_best_have_no_gaps(prior):
    actions = [[1, 1], [0, 0], [1, -1], [1, 0], [1, 1], [-1, 0]]  # inside, on an edge, repeated
    start = {"counts": [500] * 6}
    result = audit(actions=actions, prior=prior, noise=1, round=1, warm_start=start, tolerance=0.1)
    assert (result.verdict, result.never_recommended) == ("bic", [1, 3, 4])
    assert len(result.gaps) == 3 * 5
    assert gap(result, 0, 4).lower == gap(result, 0, 4).upper == 0


def test_slack_moves_the_verdict():
    assert audit(**COUNTEREXAMPLE, noise=0, slack=0.2).verdict == "bic"
    assert audit(**COUNTEREXAMPLE, noise=0, slack=0.15).verdict == "not_bic"


@pytest.mark.parametrize("scale", [1e-7, 1e5])
def test_the_verdict_does_not_depend_on_units(scale):
    fields = COUNTEREXAMPLE | {"prior": gaussian([0, 0], np.eye(2) * scale**2)}
    found = gap(audit(**fields, noise=scale, tolerance=scale / 50), 0, 2)
    assert found.lower < -0.1772578 / 2 * scale < found.upper < 0


def test_one_action_is_bic():
    result = audit(actions=[[1, 0]], prior=DISC, noise=1, round=2)
    assert (result.verdict, result.gaps) == ("bic", [])


def test_a_seed_gives_one_result():
    assert example("linear_audit_logistic.json") == example("linear_audit_logistic.json")


def test_a_spent_budget_gives_no_verdict():
    request = LinearAuditRequest.model_validate(COUNTEREXAMPLE | {"noise": 0})
    with pytest.raises(InputError, match="time_limit"):
        audit_linear(request, Budget(time.monotonic()))


def test_a_time_limit_returns_the_intervals_so_far():
    result = audit(**COUNTEREXAMPLE, noise=0, tolerance=1e-6, time_limit=0.5)
    assert not result.converged
    assert result.verdict != "bic"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": [[1, 0], [1]]}, "actions.1: Its length is 1"),
        ({"noise": None}, "noise: Gaussian rewards need"),
        ({"prior": gaussian([0, 0], [[1, 2], [2, 1]])}, "not positive definite"),
        ({"prior": gaussian([0, 0], [[1, 0.5], [0, 1]])}, "not symmetric"),
        ({"prior": {"kind": "box", "lower": [0, 0], "upper": [1, 0]}}, "upper.1"),
        ({"prior": DIAMOND | {"normals": [[1, 0], [-1, 0], [0, 1], [0, 2]]}}, "unbounded"),
        ({"prior": DIAMOND | {"normals": [[1, 0], [1, 1], [0, 1], [0, 2]]}}, "unbounded"),
        ({"prior": DIAMOND | {"offsets": [1, -2, 1, 1]}}, "empty or flat"),
        ({"prior": {"kind": "hull", "vertices": [[0, 0], [1, 1], [2, 2]]}}, "flat"),
        ({"rewards": "binary"}, "rewards: Rewards are ±1"),
        ({"warm_start": {"counts": [1]}}, "warm_start.counts"),
        ({"warm_start": {}}, "missing or stated twice"),
        ({"warm_start": {"gram": [[1, 0], [0, -1]]}}, "negative eigenvalue"),
        ({"warm_start": {"gram": [[1, 0], [0, 1]]}, "link": "logistic"}, "warm_start.gram"),
        ({"earlier_actions": [[[1, 0, 0]]]}, "earlier_actions.0.0"),
        ({"actions": circle(400), "prior": DISC, "round": 10_000}, "would take about"),
    ],
)
def test_bad_requests_name_their_cause(change, message):
    with pytest.raises((InputError, ValidationError), match=message):
        audit(**COUNTEREXAMPLE | {"noise": 1} | change)
