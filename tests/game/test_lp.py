import numpy as np
import pytest

from solvers.lp import LinearProgram, LinearProgramError


@pytest.fixture(params=[False, True])
def program(request):
    program = LinearProgram(primal=request.param)
    program.add_columns([3.0, 2.0])
    program.add_rows(np.array([[1.0, 1.0], [1.0, 0.0]]), upper=[4.0, 1.0])
    return program


def test_duals_are_the_slopes_of_the_objective(program):
    solution = program.solve()
    assert solution.objective == pytest.approx(9)
    assert solution.values == pytest.approx([1, 3])
    assert solution.duals == pytest.approx([2, 1])
    program.add_rows(np.array([[0.0, 1.0]]), lower=3.5)
    assert program.solve().duals == pytest.approx([3, 0, -1])


def test_changes_are_solved_again(program):
    program.solve()
    assert program.add_columns([5.0], np.array([[1.0]]), upper=2.0) == range(2, 3)
    assert program.solve().objective == pytest.approx(15)
    program.set_costs([1], 4.0)
    solution = program.solve()
    assert solution.objective == pytest.approx(18)
    assert solution.values == pytest.approx([0, 2, 2])


def test_failures_are_raised(program):
    with pytest.raises(LinearProgramError, match="not finite"):
        program.add_columns([1.0], np.array([[np.nan]]))
    with pytest.raises(LinearProgramError, match="refused"):
        program.add_columns([1.0], np.ones((1, 3)))
    program.add_rows(np.array([[1.0, 1.0]]), lower=5.0)
    with pytest.raises(LinearProgramError, match="Infeasible"):
        program.solve()
