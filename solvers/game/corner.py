"""A policy of last resort: recommend an action only near the state that favours it most."""

import numpy as np

from solvers.game.game import Game
from solvers.game.mixture import WeightedRule
from solvers.game.rules.scorecards import Card, Limit, Scorecards

REACHES = 0.8 ** np.arange(1, 160)  # how far a box may reach from the corner to the opposite one


def corner_policy(game: Game) -> list[WeightedRule]:
    action = game.favourite
    if action is None:
        return []
    corner = game.corners(action)
    worst = corner + REACHES[:, None] * (game.corners(~action) - corner)
    safe = ((1.0 * action - game.best_rivals(worst)) * worst).sum(axis=1) > 1e-14 * worst.max()
    if not safe.any():
        return []
    limits = worst[safe.argmax()].tolist()
    box = [
        Limit(atom=name, at_least=limit)
        if inside
        else Limit(atom=name, below=float(np.nextafter(limit, 2)))
        for name, inside, limit, varies in zip(
            game.instance.names, action, limits, np.less(*game.extremes), strict=True
        )
        if varies
    ]
    card = Card(action=game.instance.named(action), box=box, terms=[])
    return [WeightedRule(weight=1.0, rule=Scorecards(kind="scorecards", cards=[card]))]
