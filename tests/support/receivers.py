"""Servers on loopback for notifications to reach."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook(ThreadingHTTPServer):
    """Refuses its first `failures` requests, and answers none while `answering` is clear."""

    def __init__(self, failures=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.failures, self.paths, self.received = failures, [], []
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        self.server.answering.wait()
        accepted = len(self.server.paths) > self.server.failures
        if accepted:
            self.server.received.append(body)
        self.send_response(200 if accepted else 503)
        self.end_headers()

    def log_message(self, *arguments):
        pass
