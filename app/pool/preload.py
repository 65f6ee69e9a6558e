"""Importing this module warms a worker: it loads the solvers, their schemas and their kernels."""

import gc

from app.examples import example_json
from app.operations import OPERATIONS
from solvers.budget import Budget
from solvers.game.solve import warm_up

warm_up()
for _kind in ("game", "plan"):
    OPERATIONS[_kind].solver.run(example_json(_kind), map, Budget())
gc.freeze()  # collections would otherwise copy the pages that forked workers share
