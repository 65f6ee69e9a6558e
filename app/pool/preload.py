"""Importing this module warms a worker: it loads the solvers, their schemas and their kernels."""

import gc

from app.examples import example_json
from app.jobs.records import kind_of
from app.operations import OPERATIONS
from app.pool.calls import solver_of
from solvers.budget import Budget
from solvers.game.solve import warm_up

warm_up()
for _kind in ("game", "decide", "plan", "audit", "simulation"):
    OPERATIONS[_kind].solver.run(example_json(_kind), map, Budget())
solver_of(kind_of).requests.rebuild()
gc.freeze()  # collections would otherwise copy the pages that forked workers share
