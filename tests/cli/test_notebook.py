import numpy as np
import pytest

from app import notebook
from solvers.errors import InputError
from solvers.schedule.plan import Plan

COLUMNS = {"name": ["#1", "b, c"], "successes": np.array([4, 3]), "trials": np.array([6.0, 6.0])}


def test_from_arrays_to_a_plan_that_passes_its_audit(tmp_path):
    planned = notebook.plan(notebook.read(COLUMNS, prior=(2, 1)), np.int64(3), order=("#1", "b, c"))
    assert [atom.prior.alpha for atom in planned.plan.instance.atoms] == [6, 5]
    assert planned.audit().verdict == "bic"
    assert min(planned.simulate(runs=20).min_samples.values()) >= 3
    assert "Beta(2, 1)" in repr(planned)
    planned.save(tmp_path / "plan.json")
    assert (
        Plan.model_validate_json((tmp_path / "plan.json").read_bytes()).rounds
        == planned.plan.rounds
    )


def test_a_game_from_columns_of_priors():
    items = notebook.read({"alpha": [3, 2, 2], "beta": [2, 2, 3]})
    game = notebook.game(items, "item_3", 2, tolerance=1e-9)
    assert game.value.lower == pytest.approx(1 / 175)


def test_the_index_of_a_data_frame_can_hold_the_names():
    class Index(list):
        name = None

    class Frame(dict):
        index = Index(["old", "new"])

    assert notebook.read(Frame(alpha=[3, 2], beta=[2, 2])).instance.names == ["old", "new"]


def test_bad_input_is_an_input_error():
    with pytest.raises(InputError, match="differ in length"):
        notebook.read({"alpha": [1, 2], "beta": [1]})
    with pytest.raises(InputError, match="not a number"):
        notebook.read({"alpha": [1, np.nan], "beta": [1, 1]})
    with pytest.raises(InputError, match="slak"):
        notebook.plan(notebook.read(COLUMNS), 3, slak=0.1)
