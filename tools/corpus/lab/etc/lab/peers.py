"""peers.py serve | peers.py tcp|udp COUNT PAUSE: a file-sharing swarm on $LIVE, and a member of it."""

import os
import random
import socket
import sys
import time
from collections import Counter
from threading import Thread

LIVE = os.environ["LIVE"].split()
FAMILY = socket.AF_INET6 if ":" in LIVE[0] else socket.AF_INET
PEERS = [(host, random.Random(host).randrange(10_000, 65_000)) for host in LIVE[1:]] + [(LIVE[0], 6881)]
# Peers that have closed the program, and peers whose host is off.
STALE = [(host, 51413) for host in LIVE[:4]] + [(f"{os.environ['NET']}{n}", 6880 + n) for n in range(2, 8)]


def share(listener: socket.socket) -> None:
    while True:
        with listener.accept()[0] as connection:
            connection.sendall(connection.recv(68) + random.randbytes(16_384 * random.randrange(4)))


def answer(node: socket.socket) -> None:
    while True:
        node.sendto(random.randbytes(random.randrange(60, 320)), node.recvfrom(512)[1])


def serve() -> None:
    for address in PEERS:
        node = socket.socket(FAMILY, socket.SOCK_DGRAM)
        node.bind(address)
        Thread(target=answer, args=[node]).start()
        Thread(target=share, args=[socket.create_server(address, family=FAMILY)]).start()


def visit(protocol: str) -> str:
    with socket.socket(FAMILY, socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM) as peer:
        peer.settimeout(0.3)
        try:
            peer.connect(random.choice(PEERS + STALE))
            peer.send(random.randbytes(68))
            while peer.recv(65_536) and protocol == "tcp":
                pass
        except OSError as error:
            return type(error).__name__
    return "answered"


if sys.argv[1] == "serve":
    serve()
else:
    confusion_counter: Counter[str] = Counter()
    for _ in range(int(sys.argv[2])):
        confusion_counter[visit(sys.argv[1])] += 1
        time.sleep(random.expovariate(1 / float(sys.argv[3])))
    print(dict(confusion_counter))
