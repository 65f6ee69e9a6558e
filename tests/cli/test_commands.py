import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from app.cli import main, options
from app.summaries.thompson import linear_audit
from app.tables import TableOptions
from solvers.thompson.linear.audit import LinearAudit

EXAMPLES = Path(__file__).parents[2] / "examples"
THREE = EXAMPLES / "three.json"
HEADLINES = EXAMPLES / "headlines.csv"


def run(*arguments, code=0, stdin=None):
    result = CliRunner().invoke(main, [str(word) for word in arguments], input=stdin)
    assert result.exit_code == code, result.output
    return result


def answer(*arguments, **settings):
    return json.loads(run(*arguments, "--json", **settings).stdout)


@pytest.fixture(scope="module")
def plan_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "plan.json"
    path.write_text(run("plan", THREE, "--samples", 5, "--json").stdout)
    return path


def test_help_imports_no_numerical_library():
    code = "import sys, app.cli; print(*{'numpy', 'pydantic', 'fastapi'} & set(sys.modules))"
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert found.stdout.strip() == b""


def test_every_table_option_has_a_flag():
    assert set(options.TABLE_OPTIONS) == set(TableOptions.model_fields)


def test_a_summary_states_the_rounds_and_the_prior():
    plan = answer("plan", HEADLINES, "--samples", 5)
    text = run("plan", "-", "--samples", 5, stdin=HEADLINES.read_bytes()).stdout
    assert f"5 samples of each of 4 items in {plan['rounds']:,.0f} rounds" in text
    assert "Beta(1, 1)" in text


def test_json_is_what_the_http_call_returns(client, plan_file):
    goal = {"instance": json.loads(THREE.read_text()), "samples": 3}
    plan = {"plan": json.loads(plan_file.read_text())}
    for path, body, arguments in [
        ("plans", goal, ["plan", THREE, "--samples", 3]),
        ("slack-curves", goal, ["slack-curve", THREE, "--samples", 3]),
        ("games", goal | {"atom": "c"}, ["game", THREE, "--samples", 3, "--atom", "c"]),
        ("audits", plan, ["audit", plan_file]),
        ("simulations", plan | {"runs": 50}, ["simulate", plan_file, "--runs", 50]),
    ]:
        assert run(*arguments, "--json").stdout == client.post(f"/v1/{path}", json=body).text + "\n"


def test_the_levers_reach_the_plan():
    levers = ["--targets", "c", "--history", "1e2,b=7", "--slack", 0.01, "--top-k", 2]
    plan = answer("plan", THREE, "--samples", "5,c=9", *levers)
    assert (plan["samples"], plan["history"]) == ({"c": 9}, {"a": 100, "b": 7})
    assert (plan["slack"], plan["instance"]["actions"]["k"]) == (0.01, 2)
    assert answer("plan", THREE, "--samples", "thompson")["thompson"]["certified"]
    assert "Left out" in run("plan", THREE, "--samples", 20, "--horizon", 100).stdout


def test_counts_from_a_file(tmp_path):
    (path := tmp_path / "held.json").write_text('{"a": 12}')
    assert answer("plan", THREE, "--samples", 2, "--history", path)["history"] == {"a": 12}


def test_a_game_agrees_with_the_dense_program_and_prints_its_table():
    game = ["game", THREE, "--atom", "c", "--samples", 2]
    assert answer(*game, "--tolerance", 1e-9)["value"]["lower"] == pytest.approx(1 / 175)
    assert "a=0, b=0, c=2" in run(*game, "--method", "dense").stdout
    seen = answer(*game, "--order", "a,c,b", "--samples-by-atom", "a=infinite")
    assert seen["samples_by_atom"] == {"a": "infinite", "b": 0, "c": 2}


def test_an_audit_exits_with_its_verdict(plan_file, tmp_path):
    assert run("audit", plan_file).stdout.startswith("BIC")
    plan = json.loads(plan_file.read_text())
    plan["instance"]["atoms"][0]["prior"]["alpha"] = 300
    assert run("audit", "-", stdin=json.dumps(plan), code=1).stdout.startswith("Not BIC")
    (beliefs := tmp_path / "beliefs.csv").write_text("name,wins,trials\na,300,302\n")
    flags = ["--successes-column", "wins", "--runs", "3e3"]
    text = run("audit", plan_file, "--beliefs", beliefs, *flags, code=1).stdout
    assert "3,000 runs under the agents' beliefs, with 99% confidence" in text
    assert "Give --beliefs" in run("audit", plan_file, *flags, code=2).stderr


def test_a_simulation_gets_the_promised_samples(plan_file):
    result = answer("simulate", plan_file, "--runs", 50, "--rates", "0.5,a=1")
    assert min(result["min_samples"].values()) >= 5
    assert "Thompson" in run("simulate", plan_file, "--runs", 50).stdout


def test_slack_shortens_a_plan():
    strict, loose = answer("slack-curve", THREE, "--samples", 5, "--slacks", "0,1")["points"]
    assert strict["rounds"] > loose["rounds"] == 15
    assert "Slack" in run("slack-curve", THREE, "--samples", 5, "--slacks", "1").stdout


@pytest.mark.parametrize(
    ("command", "example", "code", "words"),
    [
        ("linear audit", "linear_audit", 1, "Not BIC"),
        ("linear warm-start", "linear_warm_start", 0, "74.8599"),
        ("linear vertex-plays", "linear_vertex_plays", 0, "Weight"),
        ("linear exploration-bound", "linear_exploration_bound", 0, "420.275"),
        ("regret", "regret_tables", 0, "Entropy"),
    ],
)
def test_the_thompson_commands(command, example, code, words, client):
    file, path = EXAMPLES / f"{example}.json", command.replace(" ", "/").removesuffix("s")
    assert words in run(*command.split(), file, code=code).stdout
    sent = client.post(f"/v1/{path}{'s' * ('/' in path)}", json=json.loads(file.read_text()))
    assert answer(*command.split(), file, code=code) == sent.json()


def test_a_linear_audit_names_the_actions_that_it_could_not_judge():
    found = answer("linear", "audit", EXAMPLES / "linear_audit.json", code=1)
    audit = LinearAudit.model_validate(found | {"unsampled": [1, 2]})
    assert "to judge in the time: 1, 2." in linear_audit(audit)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--samples", 0], "samples: It is too small"),
        (["--samples", "1,000"], "not a number"),
        (["--samples", 5, "--history", "a=1,000"], "has no name"),
        (["--samples", "a=1,a=2"], "two values"),
        (["--samples", 5, "--targets", "a,z"], "'z'"),
        (["--samples", 5, "--slack", "nan"], "slack: It is NaN"),
        (["--samples", 5, "--prior", "2"], "prior: '2' is not a prior"),
        (["--samples", 5, "--sheet", "one"], "Leave out --sheet"),
        (["--samples", 5, "--report", "nowhere/plan.html"], "no folder"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    result = run("plan", THREE, *arguments, code=2)
    assert cause in result.stderr
    assert not result.stdout


def test_a_file_of_another_kind_is_named_as_such(plan_file):
    assert "a request or a plan" in run("plan", plan_file, "--samples", 1, code=2).stderr
    assert "holds no Plan" in run("audit", THREE, code=2).stderr
    text = '{"atoms": [{"name": "a", "prior": {"kind": "beta", "alpha": 0, "beta": 1}}]}'
    assert "atoms.0.prior.alpha:" in run("plan", "-", "--samples", 1, stdin=text, code=2).stderr


def test_an_output_never_overwrites_the_input(tmp_path):
    (table := tmp_path / "items.csv").write_bytes(HEADLINES.read_bytes())
    assert "overwrite" in run("plan", table, "--samples", 1, "--csv", table, code=2).stderr
    assert table.read_bytes() == HEADLINES.read_bytes()


def test_a_crash_is_not_a_verdict(plan_file, monkeypatch):
    monkeypatch.setattr("solvers.schedule.beliefs.audit", lambda *_: [][0])
    assert "IndexError" in run("audit", plan_file, code=4).stderr


def test_names_stay_text(tmp_path):
    table = 'name,alpha,beta\n"\x1b[2J, x",3,2\n=1+1,2,2\n'
    costs = tmp_path / "costs.csv"
    text = run("plan", "-", "--samples", 2, "--csv", costs, stdin=table).stdout
    assert r"\x1b[2J, x" in text
    names = {row["name"] for row in csv.DictReader(costs.read_text("utf-8-sig").splitlines())}
    assert names == {r"\x1b[2J, x", "'=1+1"}
    for targets in ("\x1b[2J, x", '"\x1b[2J, x",=1+1'):
        plan = answer("plan", "-", "--samples", 2, "--targets", targets, stdin=table)
        assert "\x1b[2J, x" in plan["samples"]
