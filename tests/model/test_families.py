"""Each family's best action, against a list of all sets."""

from itertools import combinations

import numpy as np
import pytest
from pydantic import ValidationError

from tests.schedule.instances import beta, groups, instance_of, paths, sets, top

FIVE = [beta(1, 1)] * 5
FAMILIES = {
    "single": (None, ["a", "b", "c", "d", "e"]),
    "top three": (top(3), ["".join(names) for names in combinations("abcde", 3)]),
    "groups": (groups("a", "bd", "ce"), ["abc", "abe", "acd", "ade"]),
    "sets": (sets("a", "abc", "de", "ce"), ["a", "abc", "de", "ce"]),
    "paths": (paths("ut", "su", "st", "vu", "sv"), ["c", "ab", "ade"]),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_the_best_action_is_the_best_of_the_list(name):
    instance = instance_of(*FIVE, actions=FAMILIES[name][0])
    family, rng = instance.family, np.random.default_rng(0)
    listed = np.array([instance.mask(action) for action in FAMILIES[name][1]])
    assert sorted(family.listed.tolist()) == sorted(listed.tolist())
    assert (family.count, family.common.tolist()) == (len(listed), listed.all(axis=0).tolist())
    weights = np.vstack([rng.normal(size=(50, 5)), rng.integers(-1, 2, (50, 5))])
    for atom in range(5):
        for keyword, allowed in ("containing", listed[:, atom]), ("without", ~listed[:, atom]):
            if allowed.any():
                best = family.best(weights, **{keyword: atom})
                assert all(row in listed[allowed].tolist() for row in best.tolist())
                most = (weights @ listed[allowed].T).max(axis=1)
                assert (weights * best).sum(axis=1) == pytest.approx(most)


@pytest.mark.parametrize("name", FAMILIES)
def test_only_listed_sets_are_allowed_and_roles_can_be_swapped(name):
    instance = instance_of(*FIVE, actions=FAMILIES[name][0])
    family = instance.family
    for names in (names for size in range(1, 6) for names in combinations("abcde", size)):
        assert family.allows(instance.mask(names)) == ("".join(names) in FAMILIES[name][1])
    for pair in map(list, combinations(range(5), 2)):
        swapped = family.listed.copy()
        swapped[:, pair] = swapped[:, pair[::-1]]
        assert family.allows(swapped) or family.roles[pair[0]] != family.roles[pair[1]]


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        (top(6), "only 5 atoms"),
        (sets("abcd"), "'e' is in no action"),
        (sets("abc", "de", "ed"), "duplicate"),
        (sets("abcde", "z"), "No atom is named 'z'"),
        (groups("abc", "cde"), "'c' is a duplicate"),
        (paths("su", "uv", "vu", "vt", "st"), "cycle"),
        (paths("su", "su", "vt", "vt", "vt"), "No path"),
        (paths("st", "st", "st", "st", "su"), "'e' is in no action"),
    ],
)
def test_unusable_actions_are_refused_with_their_cause(actions, cause):
    with pytest.raises(ValidationError, match=cause):
        instance_of(*FIVE, actions=actions)
