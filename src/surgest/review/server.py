"""Serving the review page on loopback."""

import secrets
import socket
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from surgest.core.errors import InputError
from surgest.review.app import review_app
from surgest.review.folder import ReviewedFolder
from surgest.review.guard import guarded

USUAL_PORTS = range(20000, 30000)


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
