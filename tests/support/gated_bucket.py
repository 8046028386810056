"""A loopback stand-in for the IDC bucket, which replies only once the test lets it."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class _Handler(BaseHTTPRequestHandler):
    """Each series has one placeholder file. Any other path, such as a mask's, is missing."""

    def do_GET(self):
        self.server.gate.wait()
        url, content = urlsplit(self.path), b"placeholder"
        if prefixes := parse_qs(url.query).get("prefix"):
            key = f"<Key>{prefixes[0]}1.dcm</Key>"
            content = f"<ListBucketResult><Contents>{key}</Contents></ListBucketResult>".encode()
        self.send_response(200 if prefixes or url.path.endswith(".dcm") else 404)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def serve_gated_bucket():
    """Yield the endpoint, and the event that must be set before any request is answered."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.gate = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.gate
        finally:
            server.gate.set()
            server.shutdown()
