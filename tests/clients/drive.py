"""Drives a plan, a job and a campaign through the generated Python client."""

import os
import time

from bicplan_client import AuthenticatedClient, Client, models
from bicplan_client.api.campaigns import create_campaign, get_campaign, recommend, reward
from bicplan_client.api.jobs import get_job, submit_job
from bicplan_client.api.solving import audit_plan, make_plan

URL = os.environ["BICPLAN_URL"]


def atom(name, alpha, beta):
    return models.Atom(name=name, prior=models.BetaPrior(kind="beta", alpha=alpha, beta=beta))


api = Client(URL)
atoms = [atom("a", 3, 2), atom("b", 2, 2), atom("c", 2, 3)]
instance = models.Instance(atoms=atoms, actions=models.TopK(kind="top_k", k=2))
request = models.PlanRequest(instance=instance, samples=10)
plan = make_plan.sync(client=api, body=request)
assert audit_plan.sync(client=api, body=models.AuditRequest(plan=plan)).verdict == "bic"

campaign = create_campaign.sync(client=api, body=models.CampaignRequest(plan=plan))
owner = AuthenticatedClient(URL, token=campaign.token)
for visit in range(int(plan.rounds)):
    event = models.RecommendationRequest(event_id=str(visit))
    served = recommend.sync(campaign.id, client=owner, body=event)
    rewards = models.RewardRequestRewards.from_dict(dict.fromkeys(served.action, visit % 2))
    body = models.RewardRequest(event_id=served.event_id, rewards=rewards)
    assert not reward.sync(campaign.id, client=owner, body=body).repeated
status = get_campaign.sync(campaign.id, client=owner)
assert status.finished
assert min(status.samples.to_dict().values()) >= 10

job = submit_job.sync(client=api, body=models.PlanJob(kind="plan", request=request))
holder = AuthenticatedClient(URL, token=job.token)
while not (state := get_job.sync(job.id, client=holder)).expires_at:
    time.sleep(0.1)
assert isinstance(state.result, models.Plan)

refused = make_plan.sync(client=api, body=models.PlanRequest(instance=instance, samples=0))
assert refused.field == "samples"
print("ok: the Python client")
