"""A successor: a campaign on a changed catalogue, with its predecessor's samples as history.

Only guaranteed samples are carried. How many more an atom got depends on how well it did, so their
number cannot be made public, and rules could not read them as independent draws.
"""

import numpy as np
from pydantic import ValidationError

from app.campaigns.campaign import Campaign
from app.campaigns.course import subsample
from app.campaigns.opening import Opening
from app.campaigns.records import CatalogueChange, NewCampaign
from app.campaigns.store import Store
from app.errors.faults import explain
from solvers.errors import InputError
from solvers.model.actions import refuse_repeats
from solvers.model.instance import Instance
from solvers.schedule.request import PlanRequest
from solvers.types import MAX_ATOMS, MAX_SAMPLES


def draft(store: Store, campaign: Campaign, change: CatalogueChange) -> PlanRequest:
    """The request for a successor's plan."""
    old = campaign.course.schedule
    instance = _changed(old.instance, change)
    if isinstance(change.samples, dict):
        instance.mask(change.samples, "samples")
    held = campaign.course.guaranteed[store.settle(campaign).stage]
    history = {name: min(held[name], MAX_SAMPLES) for name in instance.names if held.get(name)}
    return PlanRequest(instance=instance, samples=change.samples, slack=old.slack, history=history)


def _changed(instance: Instance, change: CatalogueChange) -> Instance:
    retired = instance.mask(change.retire, "retire")
    refuse_repeats((atom.name for atom in change.add), "add")
    for i, atom in enumerate(change.add):
        if atom.name in instance.index:
            problem = f"The campaign already has an atom named {atom.name!r}."
            raise InputError(f"add.{i}.name", problem, "Give the new atom a name of its own.")
    atoms = [atom for atom, gone in zip(instance.atoms, retired, strict=True) if not gone]
    atoms += change.add
    if not 1 <= len(atoms) <= MAX_ATOMS:
        problem = f"The successor would have {len(atoms)} atoms."
        raise InputError("add" if atoms else "retire", problem, f"Keep from 1 to {MAX_ATOMS}.")
    lists_names = instance.actions.kind not in ("single", "top_k")
    if change.actions is None and lists_names and (change.add or change.retire):
        problem = "The campaign's actions list its atoms by name."
        raise InputError("actions", problem, "Give the actions of the new catalogue.")
    try:
        return Instance(atoms=atoms, actions=change.actions or instance.actions)
    except ValidationError as error:
        raise explain(error.errors(), {}) from None


def succeed(store: Store, campaign: Campaign, opening: Opening) -> NewCampaign:
    """The window is inherited, because it is part of what a reward means."""
    successor = Opening(
        course=opening.course.model_copy(update={"window": campaign.course.window}),
        history_successes=opening.history_successes | _carried(store, campaign, opening),
        after=opening.after,
    )
    return store.create(successor, campaign.summary.id)


def _carried(store: Store, campaign: Campaign, opening: Opening) -> dict[str, int]:
    """The successes in the history of each atom that is kept."""
    old, progress = campaign.course.schedule.instance, store.settle(campaign)
    held, rng = campaign.course.guaranteed[progress.stage], np.random.default_rng()
    plan, carried = opening.course.schedule, {}
    for i, atom in enumerate(plan.instance.atoms):
        if (position := old.index.get(atom.name)) is None:
            continue
        if atom.prior != old.atoms[position].prior:
            problem = f"The prior of {atom.name!r} is not its predecessor's."
            remedy = "Keep the public prior: what was learnt is carried as history."
            raise InputError(f"plan.instance.atoms.{i}.prior", problem, remedy)
        if atom.name in opening.history_successes:
            problem = f"The outcomes of {atom.name!r} come from the predecessor."
            raise InputError(f"history_successes.{atom.name}", problem, "Leave it out.")
        wanted, certain = plan.history.get(atom.name, 0), held[atom.name]
        if wanted > certain:
            problem = f"The predecessor guarantees only {certain} samples of {atom.name!r} so far."
            remedy = "Plan with no more history than `guaranteed` in its status."
            raise InputError(f"plan.history.{atom.name}", problem, remedy)
        if wanted:
            carried[atom.name] = subsample(rng, progress.marks[position][certain], certain, wanted)
    return carried
