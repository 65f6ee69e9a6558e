import math
import re

import pytest

from app import notebook, wording
from app.report import findings
from app.report.costs import costs

THREE = {"name": ["a", "b", "c"], "alpha": [3, 2, 2], "beta": [2, 2, 3]}


def text_of(html):
    return " ".join(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL).split())


@pytest.fixture(scope="module")
def planned():
    return notebook.plan(notebook.read(THREE), 20)


def test_the_report_holds_the_figures_of_the_plans_that_it_compares(planned):
    text = text_of(planned.report().html)
    slow = notebook.plan(notebook.read(THREE), 20, method="algorithm1").plan
    assert f"in {planned.plan.rounds:,.0f} rounds" in text
    assert f"at least {planned.plan.rounds_lower_bound:,.0f} rounds" in text
    assert f"Algorithm 1 takes {slow.rounds:,.0f} rounds" in text
    assert "takes 60 rounds" in text  # with enough slack, every round explores


def test_the_costs_and_the_coverage_end_where_the_plan_does(planned):
    plan = planned.plan
    assert sum(row.rounds for row in costs(plan)) == pytest.approx(plan.rounds)
    for curve in findings.coverage(plan):
        assert (curve.heights[0], curve.heights[-1], curve.rounds[-1]) == (0, 3, plan.rounds)


def test_algorithm_1_spreads_from_its_seed_to_every_run():
    plan = notebook.plan(notebook.read(THREE), 5, method="algorithm1").plan
    stage = next(stage for stage in plan.stages if stage.atom == "c")
    curve = findings.spread(plan, stage)
    assert curve.heights[0] >= stage.seed.log10_seed_probability - 1e-9
    assert curve.heights[0] < -1
    assert (curve.rounds[-1], curve.heights[-1]) == pytest.approx((stage.rounds, 0))


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"alpha": [1], "beta": [1]}, {}, "No item needs a game"),
        ({"alpha": [2, 2], "beta": [3, 3]}, {}, "accept it from the start"),
        (THREE, {"horizon": 30}, "What is left out"),
        (THREE, {"horizon": 1}, "covers no item"),
        (THREE, {"history": {"a": 9, "b": 9, "c": 9}}, "in 0 rounds"),
        (THREE, {"method": "algorithm1", "slack": 0.01}, "The optimized schedule takes"),
    ],
)
def test_unusual_plans_have_a_report(columns, options, words):
    assert words in text_of(notebook.plan(notebook.read(columns), 5, **options).report().html)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.0, "0"), (1234567.0, "1,234,567"), (999.6, "1,000"), (2.2e-11, "2.2e-11"), (3e40, "3e40")],
)
def test_figures(value, text):
    assert wording.figure(value) == text
    assert math.isclose(float(text.replace(",", "")), value, rel_tol=1e-3)


def test_the_call_returns_the_report_of_the_notebook(client, planned):
    response = client.post("/v1/reports", json=planned.request.model_dump(mode="json"))
    assert response.headers["content-type"].startswith("text/html")
    assert text_of(response.text) == text_of(planned.report().html)
    assert client.post("/v1/reports", json={"samples": 1}).json()["field"] == "instance"
