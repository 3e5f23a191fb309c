"""Serving the review page on loopback, and only to a page of this server that knows the token."""

import re
import secrets
import socket
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surgest.core.errors import InputError
from surgest.review.app import review_app
from surgest.review.folder import ReviewedFolder

USUAL_PORTS = range(20000, 30000)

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


def serve_review(folder: Path | str = ".", *, port: int = 0, announce: Callable[[str], None] = print) -> None:
    """Serve a workspace, or a folder that `analyze_videos` wrote, until interrupted. Port 0 takes a free one.

    `announce` is given the address, whose token is new each time.
    """
    reviewed = ReviewedFolder(Path(folder))
    serve_guarded(review_app(reviewed), reviewed.root, port, announce)


def serve_guarded(app: ASGIApp, place: Path, port: int, announce: Callable[[str], None]) -> None:
    """Serve an app to whoever has the address that `announce` is given. `place` chooses the port if that is 0."""
    if not 0 <= port < 2**16:
        raise InputError(f"the port must be from 0 to {2**16 - 1} (got {port})")
    token = secrets.token_urlsafe(24)
    app = guarded(app, token)
    with _listener(port, place) as listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/")
        # No access log, which would hold the token and the cases' ids.
        quiet = {"log_level": "warning", "access_log": False, "timeout_graceful_shutdown": 1}
        config = uvicorn.Config(app, lifespan="off", ws="none", proxy_headers=False, **quiet)  # type: ignore[arg-type]
        uvicorn.Server(config).run([listener])


def _listener(port: int, root: Path) -> socket.socket:
    """Return a socket on loopback. A folder gets the same port if that is free, so that open tabs find a new server."""
    if not port:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", USUAL_PORTS[zlib.crc32(bytes(root)) % len(USUAL_PORTS)]))
    return socket.create_server(("127.0.0.1", port))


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
