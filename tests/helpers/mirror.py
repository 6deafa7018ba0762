"""A loopback server that stands in for the publishers of detectors."""

import hashlib
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

from darknetpy.formats.weights import Weights, write_weights
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather
from darknetpy.zoo.backbones import published_graph
from darknetpy.zoo.models import RECORDS


@cache
def generated_detector():
    return gather(Network(published_graph("yolo-fastest"), seed=0))


def weights_file(path, values):
    write_weights(path, Weights(32_000_000, values))
    return path.read_bytes()


@contextmanager
def publisher(monkeypatch):
    """Every model's address leads here meanwhile, and only yolo-fastest's file is found.

    Set `content`, `length` and `status`. The hash is that of the first `content` that is set.
    """

    class Server(HTTPServer):
        def __setattr__(self, name, value):
            if name == "content" and value and not self.content:
                digest = hashlib.sha256(value).hexdigest()
                monkeypatch.setitem(vars(RECORDS["yolo-fastest"]), "sha256", digest)
            super().__setattr__(name, value)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            if not self.path.startswith("/moved"):  # as a release's address does
                self.send_response(302)
                self.send_header("Location", f"/moved{self.path}")
                self.end_headers()
                return
            is_found = RECORDS["yolo-fastest"].file in self.path
            self.send_response(server.status if is_found else 404)
            self.send_header("Content-Length", str(server.length or len(server.content)))
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    with Server(("127.0.0.1", 0), Handler) as server:
        server.content, server.length, server.status, server.paths = b"", None, 200, []
        for record in RECORDS.values():
            address = f"http://127.0.0.1:{server.server_port}/{record.file}"
            monkeypatch.setitem(vars(record), "address", address)
        server.address = RECORDS["yolo-fastest"].address
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
