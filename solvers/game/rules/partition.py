from typing import Literal

from solvers.game.rules.base import BaseRule


class Partition(BaseRule):
    kind: Literal["partition"]
