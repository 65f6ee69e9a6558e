"""Who may call: the API key of the service, and the token of a campaign or job."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from app.errors import Forbidden, Unauthorized
from app.settings import Settings
from app.storage.tokens import hash_token, matches

_KEY = APIKeyHeader(
    name="X-API-Key",
    scheme_name="ApiKey",
    description="Needed when the service has BICPLAN_API_KEY set.",
    auto_error=False,
)
_BEARER = HTTPBearer(
    scheme_name="Token", description="Returned when a campaign or job is created.", auto_error=False
)


def check_key(request: Request, key: str | None, field: str = "X-API-Key") -> None:
    settings: Settings = request.app.state.settings
    if request.method != "GET" and request.headers.get("sec-fetch-site") == "cross-site":
        problem = "A page of another site made this call."
        raise Forbidden("Sec-Fetch-Site", problem, "Call the service from your own server.")
    if settings.api_key and not matches(key or "", hash_token(settings.api_key.get_secret_value())):
        raise Unauthorized(field, "The API key is missing or wrong.", "Send the service's key.")


async def require_key(request: Request, key: Annotated[str | None, Depends(_KEY)]) -> None:
    """Passes everyone when no key is set."""
    check_key(request, key)


async def require_listing(request: Request) -> None:
    """A list shows what belongs to others, so only a service with a key gives one."""
    if request.app.state.settings.api_key is None:
        remedy = "Start the service with BICPLAN_API_KEY, and send that key."
        raise Forbidden("X-API-Key", "Listing needs an API key, and none is set.", remedy)


async def _token(sent: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]) -> str:
    if sent is None:
        remedy = "Send `Authorization: Bearer TOKEN`, with the token that came with the id."
        raise Unauthorized("Authorization", "The token is missing.", remedy)
    return sent.credentials


Token = Annotated[str, Depends(_token)]
