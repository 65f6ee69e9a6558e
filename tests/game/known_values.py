"""Games of known value. The atom is the last one, and priors are Beta(alpha, beta)."""

from solvers.game.records import GameRequest
from tests.game.random_games import beta, instance

U = (1, 1)

# priors, slate size or sets, samples, value
EXACT = [
    ([U, U], 1, 1, 1 / 12),
    ([U, U], 1, 2, 1 / 9),
    ([U, U], 1, 10, 5 / 33),
    ([U, U], 1, "infinite", 1 / 6),
    ([U, (1, 2)], 1, 1, 1 / 36),
    ([U, (1, 2)], 1, 3, 1 / 20),
    ([U, (1, 2)], 1, "infinite", 1 / 12),
    ([U, (1, 4)], 1, 1, 0),
    ([U, (1, 4)], 1, 2, 1 / 140),
    ([U, U, U], 1, 2, 11 / 108),
    ([U, U, U, U, U], 1, "infinite", 13 / 96),
    ([U, U, U], 2, 3, 3 / 16),
    ([U, U, U, U], 2, 1, 11 / 96),
    ([U, U, U, U], 2, 2, 95 / 648),
    ([U, U, U], [["a", "b"], ["c"]], 2, 1 / 108),
    ([U, U, U], [["a", "b"], ["c"]], "infinite", 1 / 24),
    ([U, (10, 21), (2, 1)], 2, 1, 343 / 992),
    ([(9, 1), (1, 9)], 1, 8, 0),
    ([(9, 1), (1, 9)], 1, 9, 1 / 44914183600),
    ([(30, 10), (25, 12), (10, 30)], 1, 60, 8.604016e-13),
]
SPEED = [
    ([(2.6, 1.2), (3.1, 1.5), (3.5, 3.5), (1.6, 2.9)], 1, 20, 0.0098398398),
    ([(4.7, 2.2), (3.0, 1.4), (2.7, 2.6), (1.0, 1.1), (2.8, 3.8), (1.9, 3.4)], 1, 7, 0.0026563359),
    ([(2.6, 1.2), (3.1, 1.5), (3.5, 3.5), (1.6, 2.9)], 2, 12, 0.0230694217),
    ([(3.1, 1.5), (4.7, 2.2), (2.2, 2.2), (2.3, 3.0), (0.8, 1.4)], 2, 5, 0.027941705),
    ([(3.1, 1.5), (4.7, 2.2), (2.2, 2.2), (2.3, 3.0), (0.8, 1.4)], 2, 7, 0.0330813354),
    ([(4.7, 2.2), (3.0, 1.4), (2.7, 2.6), (1.0, 1.1), (2.8, 3.8), (1.9, 3.4)], 2, 4, 0.0055306066),
    ([(4.7, 2.2), (3.0, 1.4), (2.7, 2.6), (1.0, 1.1), (2.8, 3.8), (1.9, 3.4)], 3, 3, 0.0179721649),
    (
        [(3.0, 1.4), (3.6, 1.7), (1.4, 0.8), (3.3, 3.2), (2.5, 2.8), (1.7, 2.3), (2.4, 4.3)],
        3,
        3,
        0.0070961644,
    ),
]


def request(priors, actions, samples, **options):
    kind = {"kind": "explicit", "sets": actions}
    if isinstance(actions, int):
        kind = {"kind": "top_k", "k": actions} if actions > 1 else {"kind": "single"}
    game = instance([beta(*prior) for prior in priors], **kind)
    return GameRequest(instance=game, atom=game.names[-1], samples=samples, **options)
