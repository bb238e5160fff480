"""paramiko_logins.py HOST PORT FILE PER_CONNECTION PAUSE: tries each password in the file as alice."""

import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import paramiko

host, port, file, per_connection, pause = sys.argv[1:]
passwords = Path(file).read_text().split()
for first in range(0, len(passwords), int(per_connection)):
    with paramiko.Transport(socket.create_connection((host, int(port)))) as transport:
        transport.start_client()
        for password in passwords[first : first + int(per_connection)]:
            with suppress(paramiko.AuthenticationException):
                transport.auth_password("alice", password, fallback=False)
    time.sleep(float(pause))
