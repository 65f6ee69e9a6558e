"""Games and policies at the limits of size, time and rarity."""

import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game.decide import DecideRequest, decide
from solvers.game.listing import grid
from solvers.game.listing.compiled import compiled
from solvers.game.listing.solve import Listing
from solvers.game.mixture import WeightedRule
from solvers.game.policy import Policy, SeenAtom
from solvers.game.records import GameRequest
from solvers.game.rules.scorecards import Card, Scorecards, Term
from solvers.game.sketch import Sketch
from solvers.game.solve import game_of, solve_game
from solvers.model.long_signal import held_whole
from tests.game.known_values import U, request
from tests.game.random_games import beta, discrete, instance

STEEP = [(4, 1), (3, 1), (2.176, 7.417), (0.7645, 1_455_563)]


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    root = Path(__file__).parents[2]
    return subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split()


def test_the_certificate_loads_no_solver():
    loaded = modules_after("import solvers.game.certificate")
    solvers = "solvers.game.listing", "solvers.game.scoring", "solvers.game.dense", "solvers.lp"
    assert [name for name in loaded if name.startswith(solvers)] == []


def test_a_game_of_a_small_plan_does_not_load_numba():
    loaded = modules_after(
        "from solvers.game.solve import solved_game\n"
        "from tests.game.known_values import request\n"
        "value = solved_game(request([(3, 2), (2, 2), (2, 3)], 1, 32)).value\n"
        "assert value.lower >= 0.999 * value.upper > 0"
    )
    assert "numba" not in loaded


def test_a_kernel_with_nowhere_to_be_cached_still_runs():
    namespace = {}
    exec(compile("def double(x): return 2 * x", "/no/such/file.py", "exec"), namespace)
    assert compiled(namespace["double"])(2.0) == 4


def test_a_million_samples_of_many_atoms_are_never_all_in_memory():
    question = request([(30 + i, 170 - i) for i in range(40)], 1, 1_000_000)
    assert not any(map(held_whole, game_of(question).view.values()))
    assert solve_game(question.model_copy(update={"time_limit": 600.0}), Budget()).converged


def test_many_samples_reveal_discrete_rates():
    priors = [discrete([0.3, 0.9 + i / 100], [0.5, 0.5]) for i in range(8)]
    question = GameRequest(instance=instance(priors), atom="a", samples=1_000_000, time_limit=600)
    assert max(len(signal.mean) for signal in game_of(question).view.values()) < 10
    many = solve_game(question, Budget()).value
    known = solve_game(question.model_copy(update={"samples": "infinite"}), Budget()).value
    assert 0.998 * known.upper <= many.lower <= known.upper


def test_discrete_priors_that_would_take_minutes_are_refused():
    priors = [discrete([0.1, 0.5 + i / 100], [0.5, 0.5]) for i in range(21)]
    world = instance(priors)
    with pytest.raises(InputError, match="infinite"):
        game_of(GameRequest(instance=world, atom="a", samples=10_000_000))
    atoms = [SeenAtom(name=a.name, prior=a.prior, samples=10_000_000) for a in world.atoms]
    with pytest.raises(ValidationError, match="infinite"):
        Policy(format_version=1, atoms=atoms, rules=[])


def test_steep_tails_get_no_more_bins_than_were_asked_for():
    game = game_of(request(STEEP, 2, 100_000))
    listing, sketch = Listing(game), Sketch(game.view)
    listing.guess(sketch, Budget())
    _, *scales = grid.binned(game, sketch, listing.leads, 1500)
    assert scales[0].size * scales[1].size * scales[2].size <= 1.5 * 1500


def test_a_rare_slate_earns_something_without_any_time():
    assert solve_game(request(STEEP, 2, 1_000_000), Budget(deadline=0)).value.lower > 0


def policy_of(cards, rules):
    atoms = [SeenAtom(name=name, prior=beta(*U), samples=1) for name in "ab"]
    part = WeightedRule(weight=1 / rules, rule=Scorecards(kind="scorecards", cards=cards))
    return Policy(format_version=1, atoms=atoms, rules=[part] * rules)


def test_rules_that_are_too_large_together_are_refused():
    terms = [Term(atom=name, start=0.0, step=1e-5, count=100_000) for name in "ab"]
    cards = [Card(action=["a"], terms=terms, cut=100_000)]
    assert policy_of(cards, 2).reads == {"a", "b"}
    with pytest.raises(ValidationError, match="too large"):
        policy_of(cards, 10)


def test_a_large_policy_takes_fewer_entries_at_a_time():
    terms = [Term(atom=name, start=0.5, step=1.0, count=1) for name in "ab"]
    policy = policy_of([Card(action=["a"], weight=1e-3, terms=terms)] * 500, 10)
    with pytest.raises(InputError, match="at most 47,058 entries"):
        decide(DecideRequest(policy=policy, successes=[{"a": 0, "b": 0}] * 50_000), Budget())
