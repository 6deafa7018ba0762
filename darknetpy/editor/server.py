"""Serving the editor to this machine's user alone."""

import hashlib
import logging
import os
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from flask import Blueprint, Flask, Response, abort, request, send_from_directory
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from darknetpy.editor.annotations import ConflictError
from darknetpy.errors import DarknetError, UsageError
from darknetpy.system import machine

HOST = "127.0.0.1"
PAGE = Path(__file__).parent / "page"
# Windows takes media types from its registry, where they may be wrong.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
MOST_BYTES = 32 * 2**20  # of a request
THREADS = 8


class Address(NamedTuple):
    port: int
    token: str

    def __str__(self) -> str:
        return f"http://{HOST}:{self.port}/{self.token}/"


def listen(folder: Path, port: int | None) -> tuple[socket.socket, Address]:
    """A project keeps its address, so a page that outlived its server can save to the next one."""
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
    file = machine.cache_folder() / "review" / name
    last = Address(0, secrets.token_urlsafe(18))
    with suppress(OSError, ValueError):
        number, token = file.read_text().split()
        last = Address(int(number), token)
    try:
        listener = socket.create_server((HOST, last.port if port is None else port))
    except OSError as error:
        if port is not None:
            problem = f"cannot listen on port {port} ({os.strerror(error.errno or 0)})."
            raise UsageError(f"{problem} Give -port another, or leave it out.") from error
        listener = socket.create_server((HOST, 0))
    address = Address(listener.getsockname()[1], last.token)
    with suppress(OSError):  # then the next server's address differs
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        file.write_text(f"{address.port} {address.token}")
    return listener, address


def make_app(address: Address, blueprints: Sequence[Blueprint]) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    root = f"/{address.token}"
    api = Blueprint("api", __name__, url_prefix=f"{root}/api")
    for blueprint in blueprints:
        api.register_blueprint(blueprint)
    app.register_blueprint(api)

    @app.before_request
    def admit() -> None:
        """The host stops DNS rebinding, and the origin another site's page. A tunnel may change
        the port."""
        token = request.path.lstrip("/").partition("/")[0]
        if not (
            request.host.partition(":")[0] in (HOST, "localhost")
            and request.origin in (None, f"http://{request.host}")
            and secrets.compare_digest(token.encode(), address.token.encode())
        ):
            abort(403, "Open the whole address that `darknetpy review` printed.")

    @app.get(f"{root}/", defaults={"name": "index.html"})
    @app.get(f"{root}/<name>")
    def page(name: str) -> Response:
        return send_from_directory(PAGE, name, mimetype=MEDIA_TYPES.get(Path(name).suffix))

    @app.after_request
    def secure(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(DarknetError)
    def explain(error: DarknetError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409 if isinstance(error, ConflictError) else 422

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[dict[str, str | None], int]:
        if error.code == 500:
            return {"error": "this is a fault of darknetpy's. Its terminal has the details."}, 500
        return {"error": error.description}, error.code or 400

    return app


def serve(app: Flask, listener: socket.socket) -> None:
    """Until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    create_server(app, sockets=[listener], threads=THREADS).run()
