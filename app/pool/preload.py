"""Importing this module warms a worker: it loads the solvers, their schemas and their kernels."""

import gc

from app.examples.derived import answer, derived
from app.jobs.records import kind_of
from app.pool.calls import solver_of
from solvers.game.solve import warm_up

warm_up()
for _kind, _request in derived().items():
    answer(_kind, _request)
solver_of(kind_of).requests.rebuild()
gc.freeze()  # collections would otherwise copy the pages that forked workers share
