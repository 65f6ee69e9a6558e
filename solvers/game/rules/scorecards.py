from typing import Literal

from solvers.game.rules.base import BaseRule


class Scorecards(BaseRule):
    kind: Literal["scorecards"]
