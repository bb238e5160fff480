"""Real clients and servers. Each file in recorded/ is one connection from the lab recording of that name."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.reading import read_snapshots

RECORDED = Path(__file__).with_name("recorded")


def records(path):
    snapshots = np.concatenate(list(read_snapshots([path])))
    return snapshots[snapshots["final"]]


@pytest.mark.parametrize(
    ("name", "failures", "authenticated"),
    [
        ("normal-mail-polling-2", 0, True),
        ("normal-ssh-keys-2", 0, True),
        ("normal-ssh-passwords-3", 0, True),
        ("normal-telnet-admin-3", 1, True),
        ("r2l-hydra-imap-1", 3, False),
        ("r2l-hydra-postgresql-1", 1, False),
        ("r2l-hydra-ssh-2", 5, False),
        ("r2l-hydra-telnet-2", 5, False),
        ("r2l-hydra-vnc-1", 1, False),
        ("r2l-ldap-2", 1, False),
        ("r2l-ncrack-ssh-1", 5, False),
        ("r2l-paramiko-ssh-3", 8, False),
        ("r2l-smb-2", 1, False),
    ],
)
def test_logins(name, failures, authenticated):
    (record,) = records(RECORDED / f"{name}.pcap.gz")
    assert (record["login_failures"], record["authenticated"]) == (failures, authenticated)


def test_sudo_over_telnet_is_no_compromise():
    (record,) = records(RECORDED / "normal-telnet-admin-3.pcap.gz")
    assert record[["su_attempted", "root_shell", "num_compromised", "hot"]].tolist() == (1, 1, 0, 0)


@pytest.mark.parametrize(("name", "failures"), [("ftp-guess", 60), ("ssh-guess", 64), ("quiet-office", 1)])
def test_guessing_recorded_elsewhere(shared_data, name, failures):
    assert records(shared_data / "lab" / f"{name}.pcap.gz")["login_failures"].sum() == failures
