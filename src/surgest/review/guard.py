"""Who may ask: a page of this server, at a loopback name, that knows the token."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port is allowed, so that an SSH tunnel works. Another name that leads here is another site's.
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "media-src 'self' blob:; font-src 'self' data:; frame-src blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    """Return the app behind a check of the host and of the token, which is the first part of every path.

    A cookie would also go to every other server on this machine.
    """

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        headers, given = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0]
        host = headers.get("host", "")
        is_local = LOOPBACK_HOST.fullmatch(host) and headers.get("origin", f"http://{host}") == f"http://{host}"
        if is_local and secrets.compare_digest(given.encode(), token.encode()):
            await app({**scope, "root_path": f"/{token}"}, receive, send_with_headers)
        else:
            refusal = PlainTextResponse("Open the whole address that surgest printed.", 403)
            await refusal(scope, receive, send_with_headers)

    return guard
