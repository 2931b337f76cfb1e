"""Who may call the service: anyone on this machine, or anyone who has the token."""

import ipaddress
import secrets

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ktflow.errors import UserError

TOKEN_VARIABLE = "KT_TOKEN"
OPEN_PATHS = ("/", "/docs", "/health", "/openapi.json")  # they hold nothing of the log


def require_token_beyond_loopback(host: str, token: str) -> None:
    try:
        loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        loopback = False
    if not loopback and not token:
        raise UserError(
            f"Other machines could reach --host {host!r}, so it needs a token. Set {TOKEN_VARIABLE} to a long random "
            "secret, which callers send as `Authorization: Bearer ...`."
        )


class RequireToken:
    """Middleware rather than a dependency, so that a stranger's request is refused before its body is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self.app
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not secrets.compare_digest(given, self.token):
                detail = {"detail": "Send the service's token as `Authorization: Bearer ...`."}
                respond = JSONResponse(detail, 401, {"WWW-Authenticate": "Bearer"})
        await respond(scope, receive, send)
