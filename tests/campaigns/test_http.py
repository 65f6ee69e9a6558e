"""Campaigns through the service: tokens, posted plans, batches, successors and the export."""

import csv
import io

import pytest

from benchmarks.harness import Server
from tests.campaigns.plans import posted, round_robin, two_coins
from tests.campaigns.remote import Remote

NEW = {"name": "new", "prior": {"kind": "beta", "alpha": 1, "beta": 1}}


def start(client, schedule, **options) -> Remote:
    return Remote.start(client, {"plan": posted(schedule), **options})


def refusal(response):
    return response.status_code, response.json()["field"]


def test_a_planned_campaign_reaches_its_samples_and_hands_over(client):
    atoms = [{"name": "old", "prior": {"kind": "beta", "alpha": 3, "beta": 2}}, NEW]
    request = {"instance": {"atoms": atoms}, "samples": "thompson"}
    plan = client.post("/v1/plans", json=request).json()
    campaign = Remote.start(client, {"plan": plan})
    status = campaign.finish()
    assert status["round"] == status["plan_rounds_served"] == plan["rounds"]
    assert all(status["samples"][name] >= count for name, count in plan["samples"].items())
    assert (status["mode"], status["stage"]) == ("thompson", len(plan["stages"]))
    assert campaign.call("PATCH", "", {"after": "exploit"}).json()["mode"] == "exploit"


def test_single_calls(client):
    campaign = start(client, two_coins())
    served = campaign.post("/recommendations", None).json()
    assert served == {"event_id": served["event_id"], "round": 1, "action": ["a"]}
    assert campaign.post("/recommendations", {"event_id": served["event_id"]}).json() == served

    def reward(rewards, event_id=served["event_id"]):
        return campaign.post("/rewards", {"event_id": event_id, "rewards": rewards})

    for wrong in ({"b": 1}, {"a": 1, "b": 0}, {"a": 2}, {"a": 0.5}, {"a": True}, {}):
        assert reward(wrong).status_code == 422
    assert [reward({"a": 1}).json()["repeated"] for _ in range(2)] == [False, True]
    assert refusal(reward({"a": 0})) == (409, "rewards")
    assert refusal(reward({"a": 0}, "unknown")) == (404, "event_id")
    for event_id in ("", "nul\x00", "x" * 201, 7):
        assert refusal(campaign.post("/recommendations", {"event_id": event_id}))[0] == 422
    assert campaign.status()["samples"] == {"a": 1, "b": 0}


def test_a_batch_stores_its_good_entries_and_names_the_others(client):
    campaign = start(client, two_coins())
    campaign.post("/recommendations/batch", {"event_ids": ["x", "y", "z"]})
    entries = [("x", "a", 1), ("x", "a", 1), ("x", "a", 0), ("?", "a", 1), ("y", "b", 1)]
    events = [{"event_id": i, "rewards": {name: r}} for i, name, r in [*entries, ("y", "a", 0)]]
    receipt = campaign.post("/rewards/batch", {"events": events}).json()
    assert (receipt["accepted"], receipt["repeated"]) == (2, 1)
    assert [(r["index"], r["status"]) for r in receipt["refused"]] == [(2, 409), (3, 404), (4, 422)]
    receipt = campaign.post("/cancellations", {"event_ids": ["z", "x"]}).json()
    assert (receipt["accepted"], receipt["refused"][0]["status"]) == (1, 409)
    assert campaign.status()["posteriors"]["a"]["trials"] == 2


def test_each_token_allows_only_its_own_calls(client):
    campaign, other = start(client, two_coins()), start(client, two_coins())
    serving = campaign.new["serving_token"]
    served = campaign.call("POST", "/recommendations", {}, serving).json()
    reward = {"event_id": served["event_id"], "rewards": {"a": 1}}
    assert campaign.call("POST", "/rewards", reward, serving).is_success
    for call in [
        ("GET", "", None),
        ("PATCH", "", {"after": "thompson"}),
        ("DELETE", "", None),
        ("GET", "/events.csv", None),
        ("POST", "/cancellations", {"event_ids": ["x"]}),
        ("POST", "/successor-drafts", {"samples": 1}),
        ("POST", "/successors", {"plan": posted(two_coins())}),
    ]:
        assert campaign.call(*call, serving).status_code == 403
        assert campaign.call(*call, other.new["token"]).status_code == 401
    assert campaign.call("POST", "/recommendations", {}, other.new["token"]).status_code == 401
    assert client.post(f"{campaign.path}/recommendations").status_code == 401
    assert client.get("/v1/campaigns").status_code == 403


def test_a_deleted_campaign_is_gone(client):
    campaign = start(client, two_coins())
    campaign.post("/recommendations", {})
    assert campaign.call("DELETE", "").status_code == 204
    for call in [("DELETE", ""), ("GET", ""), ("GET", "/events.csv"), ("POST", "/recommendations")]:
        assert campaign.call(*call).status_code == 404


def test_listing_needs_the_key_and_no_secret_is_logged_or_stored():
    with Server(api_key="key", warm_up=False, cores=1, log_level="DEBUG") as server:
        assert server.client.get("/v1/campaigns").status_code == 401
        server.client.headers["X-API-Key"] = "key"
        campaigns = [start(server.client, round_robin(["private", "b"], 1)) for _ in range(3)]
        campaigns[0].finish()
        first = server.client.get("/v1/campaigns", params={"limit": 2}).json()
        last = server.client.get("/v1/campaigns", params={"after": first["next"]}).json()
        listed = [entry["id"] for entry in first["campaigns"] + last["campaigns"]]
        assert (listed, last["next"]) == ([campaign.new["id"] for campaign in campaigns], None)
        stored = b"".join(file.read_bytes() for file in server.folder.iterdir() if file.is_file())
        assert campaigns[0].new["id"].encode() in stored
        assert not any(campaigns[0].new[t].encode() in stored for t in ("token", "serving_token"))
        assert "private" not in server.log


@pytest.mark.parametrize(
    "plan",
    [
        lambda: posted(two_coins(last_length=1)),
        lambda: posted(two_coins()) | {"samples": {"a": 1000, "b": 1000}},
        lambda: posted(two_coins(history=1)) | {"history": {}},
    ],
    ids=["explores too fast", "promises too much", "reads what it lacks"],
)
def test_a_plan_that_fails_the_audit_is_refused(client, plan):
    assert refusal(client.post("/v1/campaigns", json={"plan": plan()})) == (422, "plan")


def test_the_certificate_in_a_posted_plan_is_not_believed(client):
    plan = posted(two_coins())
    assert plan["thompson"]["certified"]
    assert Remote.start(client, {"plan": plan}).finish()["mode"] == "exploit"


def test_a_history_needs_its_outcomes_and_steers_the_plan(client):
    plan = posted(two_coins(history=6))
    for successes, field in [
        ({}, ".a"),
        ({"a": 7}, ".a"),
        ({"a": 1, "b": 1}, ".b"),
        ({"c": 0}, ""),
    ]:
        response = client.post("/v1/campaigns", json={"plan": plan, "history_successes": successes})
        assert refusal(response) == (422, f"history_successes{field}")
    for successes, action in [(0, ["b"]), (6, ["a"])]:
        campaign = Remote.start(client, {"plan": plan, "history_successes": {"a": successes}})
        assert campaign.post("/recommendations", {}).json()["action"] == action
        status = campaign.status()
        assert (status["samples"]["a"], status["history"]["a"]) == (0, 6)
        assert status["posteriors"]["a"]["successes"] == successes


def test_a_successor_carries_the_guaranteed_samples_and_no_more(client):
    campaign = start(client, round_robin("abc", 4), after="exploit")
    rewards = {"a": iter([1, 1, 0, 1, 1, 1]), "b": iter([0, 1, 0, 0]), "c": iter([0] * 4)}
    campaign.finish(lambda name: next(rewards[name]))
    for _ in range(2):
        campaign.serve(lambda name: next(rewards[name]))
    assert campaign.status()["samples"]["a"] == 6

    change = {"add": [NEW], "retire": ["c"], "samples": 4}
    request = campaign.post("/successor-drafts", change).json()
    assert [atom["name"] for atom in request["instance"]["atoms"]] == ["a", "b", "new"]
    assert request["history"] == {"a": 4, "b": 4}
    plan = client.post("/v1/plans", json=request).json()
    successor = Remote(client, campaign.post("/successors", {"plan": plan}).json())
    status = successor.status()
    carried = {name: (p["successes"], p["trials"]) for name, p in status["posteriors"].items()}
    assert carried == {"a": (3, 4), "b": (1, 4), "new": (0, 0)}
    assert status["predecessor"] == campaign.new["id"]
    campaign.call("DELETE", "")
    assert successor.finish()["samples"]["new"] >= 4


def test_a_successor_of_an_unfinished_campaign_carries_its_finished_stages(client):
    campaign = start(client, two_coins())
    campaign.serve(lambda name: 0)
    campaign.serve(lambda name: 1)  # b, which only some runs have tried by now
    assert campaign.post("/successor-drafts", {"samples": 1}).json()["history"] == {"a": 1}
    body = {"plan": posted(two_coins(history=1))}
    successor = Remote(client, campaign.post("/successors", body).json())
    assert successor.post("/recommendations", {}).json()["action"] == ["b"]


def test_a_successor_keeps_the_priors_the_outcomes_and_the_window(client):
    campaign = start(client, two_coins(history=3), history_successes={"a": 3}, reward_window=60)
    plan = posted(two_coins(history=2))
    for body, field in [
        ({"plan": posted(round_robin("ab", 1))}, "plan.instance.atoms.0.prior"),
        ({"plan": posted(two_coins(history=4))}, "plan.history.a"),
        ({"plan": plan, "history_successes": {"a": 0}}, "history_successes.a"),
        ({"plan": plan, "reward_window": 1}, "reward_window"),
    ]:
        assert refusal(campaign.post("/successors", body)) == (422, field)
    status = Remote(client, campaign.post("/successors", {"plan": plan}).json()).status()
    assert (status["reward_window"], status["posteriors"]["a"]["successes"]) == (60, 2)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"retire": ["z"]}, "retire"),
        ({"retire": list("abcd")}, "retire"),
        ({"retire": list("abc")}, "actions.k"),
        ({"add": [NEW | {"name": "a"}]}, "add.0.name"),
        ({"add": [NEW, NEW]}, "add"),
        ({"add": [NEW], "actions": {"kind": "explicit", "sets": [list("abcd")]}}, "actions"),
        ({"samples": {"z": 1}}, "samples"),
    ],
)
def test_an_impossible_catalogue_is_refused(client, change, field):
    campaign = start(client, round_robin("abcd", 1, k=2))
    assert refusal(campaign.post("/successor-drafts", {"samples": 1, **change})) == (422, field)


def test_the_export_has_every_event_and_no_formula(client):
    names = ["=1+1", 'ünï, "quoted"\nline']
    campaign = start(client, round_robin(names, 1, k=2))
    ids = ["@SUM(A1)", " -2", "'kept", "a-b;=1"]
    campaign.post("/recommendations/batch", {"event_ids": ids})
    campaign.post("/rewards", {"event_id": ids[0], "rewards": {names[0]: 1, names[1]: 0}})
    campaign.post("/cancellations", {"event_ids": [ids[1]]})
    response = campaign.call("GET", "/events.csv")
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    rows = list(csv.DictReader(io.StringIO(response.text, newline="")))
    assert [row["atom"] for row in rows] == ["'=1+1", names[1]] * 4
    assert [(r["round"], r["event_id"], r["mode"], r["reward"], r["state"]) for r in rows[::2]] == [
        ("1", "'@SUM(A1)", "plan", "1", "rewarded"),
        ("2", "' -2", "wait", "", "cancelled"),
        ("3", "''kept", "wait", "", "open"),
        ("4", "a-b;'=1", "wait", "", "open"),
    ]


def test_the_export_shows_what_a_window_closed(client):
    campaign = start(client, two_coins(), reward_window=1e-6)
    campaign.post("/recommendations", {})
    [row] = csv.DictReader(io.StringIO(campaign.call("GET", "/events.csv").text))
    assert (row["reward"], row["state"]) == ("0", "expired")
