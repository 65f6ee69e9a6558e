import pytest

from solvers.game.scoring.slates import Effort


@pytest.fixture(autouse=True)
def fixed_effort(monkeypatch):
    """The effort of a one-second limit, however long it takes, so that no test races a clock."""
    monkeypatch.setattr(Effort, "within", lambda budget: Effort(1.0))
