from typing import Literal

from solvers.game.rules.base import BaseRule


class Ranking(BaseRule):
    kind: Literal["ranking"]
