"""Refuses a body that is too large, with a problem document. FastAPI's own limit sends text."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import TooLarge


class LimitBody:
    def __init__(self, app: ASGIApp, megabytes: float) -> None:
        self._app, self._megabytes = app, megabytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counting() -> Message:
            nonlocal received
            self._check(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check(received)
            return message

        await self._app(scope, counting if scope["type"] == "http" else receive, send)

    def _check(self, size: int) -> None:
        if size > self._megabytes * 2**20:
            problem = f"It is larger than {self._megabytes:g} MB."
            raise TooLarge("body", problem, "Send less, or raise BICPLAN_MAX_BODY_MB.")
