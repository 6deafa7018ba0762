"""A loopback server that stands in for the publishers of backbones."""

import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

from darknetpy.formats.weights import Weights, write_weights
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather
from darknetpy.zoo.backbones import backbone_for, published_graph


@cache
def generated_detector():
    return gather(Network(published_graph("yolo-fastest"), seed=0))


def weights_file(path, values):
    write_weights(path, Weights(32_000_000, values))
    return path.read_bytes()


@contextmanager
def publisher(monkeypatch):
    """yolo-fastest's address leads here meanwhile. Set `content`, `length` and `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            if not self.path.startswith("/moved"):  # as a release's address does
                self.send_response(302)
                self.send_header("Location", f"/moved{self.path}")
                self.end_headers()
                return
            self.send_response(server.status)
            self.send_header("Content-Length", str(server.length or len(server.content)))
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.length, server.status, server.paths = b"", None, 200, []
        server.address = f"http://127.0.0.1:{server.server_port}/fastest.weights"
        backbone = backbone_for(published_graph("yolo-fastest"))
        monkeypatch.setitem(vars(backbone), "address", server.address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
