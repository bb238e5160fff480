"""The HTTP server: /metrics and /health, read-only."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from agent.cli.setting_values import Endpoint
from agent.errors import SettingsError

DEFAULT_ENDPOINT = Endpoint("127.0.0.1", 19464)
MAX_CLIENTS = 32
_CLIENT_TIMEOUT_SECONDS = 10
_STOP_POLL_SECONDS = 0.1


class MetricsServer(ThreadingTCPServer):
    """Takes its port when built, so that a clash shows at once, but refuses clients until `start`."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CLIENTS

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.address_family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
        super().__init__(endpoint, _Handler, bind_and_activate=False)
        self._clients: list[socket.socket] = []
        self._thread = threading.Thread(target=self.serve_forever, args=[_STOP_POLL_SECONDS], daemon=True)
        self._claim(self.server_bind)

    def start(self, registry: CollectorRegistry, problems: Callable[[], list[str]] = list) -> None:
        self.registry = registry
        self.problems = problems
        self._claim(self.server_activate)
        self._thread.start()

    def server_close(self) -> None:
        if self._thread.is_alive():
            self.shutdown()
        super().server_close()

    def process_request(self, request: Any, client_address: Any) -> None:
        """Make room by hanging up on the oldest client, so that stalled ones cannot shut out the rest."""
        self._clients = [client for client in self._clients if client.fileno() >= 0] + [request]
        if len(self._clients) > MAX_CLIENTS:
            with suppress(OSError):
                self._clients.pop(0).shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def _claim(self, step: Callable[[], None]) -> None:
        try:
            step()
        except OSError as error:
            self.server_close()
            raise SettingsError(
                f"cannot serve metrics on {self.endpoint}: {error.strerror}; choose another with --metrics"
            ) from None


class _Handler(MetricsHandler):
    server: MetricsServer
    timeout = _CLIENT_TIMEOUT_SECONDS

    def handle(self) -> None:
        with suppress(OSError):  # the client went away
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self.registry = self.server.registry
            super().do_GET()
        elif path not in ("/health", "/healthz"):
            self._reply(HTTPStatus.NOT_FOUND, "try /metrics or /health")
        elif problems := self.server.problems():
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, "\n".join(problems))
        else:
            self._reply(HTTPStatus.OK, "ok")

    def _reply(self, status: HTTPStatus, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode(errors="replace"))
