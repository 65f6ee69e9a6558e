import pytest

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game import certificate
from solvers.game.mixture import WeightedRule
from solvers.game.records import GameRequest
from solvers.game.replies import ListedAnswer, ListedReply, WeightedAction
from solvers.game.rules.lottery import always
from solvers.game.solve import game_of, solve_game
from tests.game.known_values import U, request
from tests.game.random_games import discrete, instance

QUESTION = request([U] * 4, 2, 1, tolerance=1e-9)
GAME = game_of(QUESTION)
VALUE = 11 / 96


def reply(answers, nodes=None):
    listed = [
        ListedAnswer(
            action=list(action),
            rivals=[WeightedAction(action=list(b), probability=p) for b, p in rivals.items()],
        )
        for action, rivals in answers.items()
    ]
    return ListedReply(kind="listed", answers=listed, nodes=nodes or {})


def test_one_reply_for_all_actions_concedes_too_much():
    even = dict.fromkeys(["ab", "ac", "bc"], 1 / 3)
    found = certificate.ceiling(GAME, reply(dict.fromkeys(["ad", "bd", "cd"], even)))
    assert found.value == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    "wrong",
    [
        {},
        {"cd": {"ad": 1.0}},
        {"cd": {"abc": 1.0}},
        {"cd": {"ac": 0.5}},
        {"cd": {"ac": 1.0, "bc": 1.0}},
    ],
)
def test_a_reply_that_no_agent_can_make_is_refused(wrong):
    with pytest.raises(InputError, match="agent"):
        certificate.ceiling(GAME, reply({"ad": {"ab": 1.0}, "bd": {"ab": 1.0}} | wrong))


@pytest.mark.parametrize("nodes", [[], [0.5], [0.9, 0.1], [0.0, 1.0]])
def test_no_choice_of_nodes_lowers_the_bound(nodes):
    question = request([U] * 4, 2, 5)
    agent, game = solve_game(question, Budget()).agent, game_of(question)
    edited = agent.model_copy(update={"nodes": dict.fromkeys("abcd", nodes)})
    assert certificate.ceiling(game, edited).value > certificate.ceiling(game, agent).value


@pytest.mark.parametrize("action", ["ab", "d", "abd"])
def test_a_policy_outside_the_game_is_refused(action):
    with pytest.raises(InputError, match="policy"):
        certificate.floor(GAME, [WeightedRule(weight=1.0, rule=always(list(action)))])


def test_an_edited_policy_earns_less():
    [part] = solve_game(QUESTION, Budget()).policy.rules
    assert certificate.floor(GAME, [part]).value == pytest.approx(VALUE)
    first, *others = part.rule.choices
    choices = [first.model_copy(update={"offset": first.offset + 1}), *others]
    edited = WeightedRule(weight=1.0, rule=part.rule.model_copy(update={"choices": choices}))
    assert certificate.floor(GAME, [edited]).value < 0.9 * VALUE


def test_bounds_that_cross_are_never_returned():
    result = solve_game(QUESTION, Budget())
    floor = certificate.floor(GAME, result.policy.rules)
    with pytest.raises(ArithmeticError):
        certificate.bracket(floor, certificate.Ceiling(result.agent, 0.99 * VALUE))


def test_spreading_keeps_a_tail_that_is_below_rounding():
    # The whole value lies in a's lowest outcomes, which share a bin with nearly all its mass.
    world = instance([discrete([0.2, 0.9], [1e-30, 1.0]), discrete([0.9 - 1e-9], [1.0])])
    game = game_of(GameRequest(instance=world, atom="b", samples="infinite"))
    found = certificate.ceiling(game, reply({"b": {"a": 1.0}}, nodes={"a": []}))
    assert found.value == pytest.approx(0.7e-30, rel=1e-6, abs=0)
