"""Which campaign a call means, and whether its token allows the call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from app.campaigns.campaign import Campaign
from app.campaigns.ledger import Ledger
from app.campaigns.store import Store
from app.errors import Forbidden, Unauthorized
from app.service.access import Token
from app.storage.tokens import matches

Result = TypeVar("Result")


async def _store(http: Request) -> Store:
    store: Store = http.app.state.campaigns
    return store


Campaigns = Annotated[Store, Depends(_store)]


def _open(store: Store, id: str, token: str, *, owner: bool) -> Campaign:
    entry = store.entry(id)
    if not matches(token, entry.token_hash):
        if not matches(token, entry.serving_token_hash):
            remedy = "Send a token that came with the campaign's id."
            raise Unauthorized("Authorization", "The token is not this campaign's.", remedy)
        if owner:
            problem = "The serving token can only recommend and reward."
            raise Forbidden("Authorization", problem, "Send the owner's token.")
    return store.load(entry)


def _owned(id: str, token: Token, store: Campaigns) -> Campaign:
    return _open(store, id, token, owner=True)


Owned = Annotated[Campaign, Depends(_owned)]


@dataclass(frozen=True, slots=True)
class _Desk:
    """Checks either token and commits a call in one trip to a thread, as trips cost the most."""

    store: Store
    id: str
    token: str

    async def commit(self, call: Callable[[Ledger], Result]) -> Result:
        return await run_in_threadpool(self._commit, call)

    def _commit(self, call: Callable[[Ledger], Result]) -> Result:
        with self.store.ledger(_open(self.store, self.id, self.token, owner=False)) as ledger:
            return call(ledger)


async def _desk(id: str, token: Token, http: Request) -> _Desk:
    return _Desk(await _store(http), id, token)


Desk = Annotated[_Desk, Depends(_desk)]
