"""clients.py CLIENT ARGUMENT...: small clients of $TARGET. Each prints a summary of what happened."""

import ftplib
import http.client
import imaplib
import os
import poplib
import random
import socket
import ssl
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing

TARGET = os.environ["TARGET"]
FAMILY = socket.AF_INET6 if ":" in TARGET else socket.AF_INET
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TLS.check_hostname, TLS.verify_mode = False, ssl.CERT_NONE
DNS_QUERY_HEADER, DNS_ADDRESS_QUESTION = bytes.fromhex("01000001000000000000"), bytes.fromhex("00010001")
# None is used twice, which would join two exchanges into one connection.
SOURCE_PORTS = iter(random.sample(range(32_768, 61_000), 20_000))


def paced(count: str, pause: str) -> Iterator[int]:
    for number in range(int(count)):
        yield number
        time.sleep(float(pause) * random.uniform(0.8, 1.2))


def scan(protocol: str, count: str, pause: str) -> Iterator[str]:
    """Tries ports in random order."""
    ports = random.sample(range(1, 10_000), int(count))
    for number in paced(count, pause):
        with socket.socket(FAMILY, socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM) as probe:
            probe.settimeout(0.1)
            try:
                probe.connect((TARGET, ports[number]))
                if protocol == "udp":
                    probe.send(b"\r\n\r\n")
                    probe.recv(512)
                yield "open"
            except OSError as error:
                yield type(error).__name__


def datagrams(port: str, sockets: str, size: str, count: str, pause: str) -> Iterator[str]:
    """Sends random bytes from that many source ports."""
    with ExitStack() as stack:
        senders = [stack.enter_context(socket.socket(FAMILY, socket.SOCK_DGRAM)) for _ in range(int(sockets))]
        for _ in paced(count, pause):
            random.choice(senders).sendto(random.randbytes(int(size)), (TARGET, int(port)))
            yield "sent"


def segments(port: str, count: str, pause: str) -> Iterator[str]:
    """Sends an endless run of empty lines over one connection, a segment each."""
    with socket.create_connection((TARGET, int(port))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in paced(count, pause):
            connection.sendall(b"\r\n")
            yield "sent"


def hold(port: str, count: str, pause: str, seconds: str) -> Iterator[str]:
    """Opens connections, with a TLS handshake on port 443, and then says nothing."""
    with ExitStack() as stack:
        for _ in paced(count, pause):
            connection = socket.create_connection((TARGET, int(port)), timeout=5)
            stack.enter_context(TLS.wrap_socket(connection) if port == "443" else connection)
            yield "held"
        time.sleep(float(seconds))


def logins(protocol: str, count: str, pause: str, password: str = "") -> Iterator[str]:
    """Logs in as alice once a connection, with the password or else with guesses."""
    for number in paced(count, pause):
        word = password or f"Autumn{1990 + number}!"
        try:
            if protocol == "ftp":
                with ftplib.FTP(TARGET, "alice", word) as ftp:
                    ftp.pwd()
            elif protocol == "imaps":
                with imaplib.IMAP4_SSL(TARGET, ssl_context=TLS) as imap:
                    imap.login("alice", word)
                    imap.select()
            else:
                pop = poplib.POP3(TARGET)
                pop.user("alice")
                pop.pass_(word)
                pop.stat()
                pop.quit()
            yield "accepted"
        except (ftplib.error_perm, imaplib.IMAP4.error, poplib.error_proto) as error:
            yield str(error)


def form(count: str, pause: str) -> Iterator[str]:
    """Posts guesses to the login form over one HTTPS connection."""
    connection = http.client.HTTPSConnection(TARGET, 443, context=TLS)
    for number in paced(count, pause):
        connection.request("POST", "/login", f"user=alice&password=Autumn{number}")
        yield connection.getresponse().read().decode()


def pages(scheme: str, count: str) -> Iterator[int]:
    """Fetches one to three files on each connection."""
    for _ in range(int(count)):
        with closing(_web(scheme == "https", 443 if scheme == "https" else 80)) as connection:
            for _ in range(random.randint(1, 3)):
                yield _get(connection)


def pool(port: str, count: str, pause: str, seconds: str) -> Iterator[int]:
    """Keeps TLS connections open, each with a request about every `pause` seconds."""
    connections = [_web(True, int(port)) for _ in range(int(count))]
    yield from map(_get, connections)
    end = time.monotonic() + float(seconds)
    while time.monotonic() < end:
        yield _get(random.choice(connections))
        time.sleep(float(pause) / len(connections))


def ask(port: str, count: str, request: str) -> Iterator[int]:
    """Sends a datagram, given in hexadecimal, from a new port each time. Yields the answers' lengths."""
    for _ in range(int(count)):
        yield len(_exchange(int(port), bytes.fromhex(request)))


def lookups(count: str, domain: str) -> Iterator[str]:
    """Asks for names in the domain, each from a new port: a few in lab.test, else random ones."""
    for _ in range(int(count)):
        host = f"host{random.randrange(40)}" if domain == "lab.test" else random.randbytes(5).hex()
        name = b"".join(bytes([len(label)]) + label.encode() for label in f"{host}.{domain}.".split("."))
        answer = _exchange(53, random.randbytes(2) + DNS_QUERY_HEADER + name + DNS_ADDRESS_QUESTION)
        yield f"response code {answer[3] & 0xF}"


def retry(port: str, count: str) -> Iterator[str]:
    for _ in paced(count, "0.001"):
        with socket.socket(FAMILY) as connection:
            yield os.strerror(connection.connect_ex((TARGET, int(port))))


def _web(is_tls: bool, port: int) -> http.client.HTTPConnection:
    if is_tls:
        return http.client.HTTPSConnection(TARGET, port, context=TLS)
    return http.client.HTTPConnection(TARGET, port)


def _get(connection: http.client.HTTPConnection) -> int:
    connection.request("GET", f"/files/{random.randint(1, 82)}")
    with connection.getresponse() as response:
        response.read()
        return response.status


def _exchange(port: int, request: bytes) -> bytes:
    with socket.socket(FAMILY, socket.SOCK_DGRAM) as asker:
        asker.settimeout(5)
        asker.bind(("", next(SOURCE_PORTS)))
        asker.sendto(request, (TARGET, port))
        return asker.recv(65_535)


if __name__ == "__main__":
    every = (scan, datagrams, segments, hold, logins, form, pages, pool, ask, lookups, retry)
    clients = {client.__name__: client for client in every}
    print(dict(Counter(clients[sys.argv[1]](*sys.argv[2:]))))
