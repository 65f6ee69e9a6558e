"""Which campaign a call means, and whether its token allows the call."""

from typing import Annotated

from fastapi import Depends, Request

from app.campaigns.campaign import Campaign
from app.campaigns.store import Store
from app.errors import Forbidden, Unauthorized
from app.service.access import Token
from app.storage.tokens import matches


async def _store(http: Request) -> Store:
    store: Store = http.app.state.campaigns
    return store


Campaigns = Annotated[Store, Depends(_store)]


def _served(id: str, token: Token, store: Campaigns) -> Campaign:
    entry = store.entry(id)
    if not (matches(token, entry.serving_token_hash) or matches(token, entry.token_hash)):
        remedy = "Send a token that came with the campaign's id."
        raise Unauthorized("Authorization", "The token is not this campaign's.", remedy)
    return store.load(entry)


Served = Annotated[Campaign, Depends(_served)]


def _owned(id: str, token: Token, store: Campaigns, campaign: Served) -> Campaign:
    if not matches(token, store.entry(id).token_hash):
        problem = "The serving token can only recommend and reward."
        raise Forbidden("Authorization", problem, "Send the owner's token.")
    return campaign


Owned = Annotated[Campaign, Depends(_owned)]
