"""Real clients and servers. Each file in recorded/ is one connection from the lab recording of that name."""

from pathlib import Path

import numpy as np
import pytest

from featurize.capture import CaptureReader
from featurize.decode import Decoder
from featurize.flows import Extractor
from featurize.packets import PacketBatch
from tests.support.reading import read_snapshots

RECORDED = Path(__file__).with_name("recorded")


def is_reply(packets):
    return packets["src_port"] < packets["dest_port"]


def cut_to(size):
    def tap(packets):
        packets["payload_captured"] = np.minimum(packets["payload_captured"], size)
        return packets

    return tap


def replies_early(packets):
    packets["time"][is_reply(packets)] -= 3_000_000
    return packets[np.argsort(packets["time"], kind="stable")]


TAPS = {
    "snap length 96": cut_to(30),
    "snap length 128": cut_to(62),
    "requests only": lambda packets: packets[~is_reply(packets)],
    "replies only": lambda packets: packets[is_reply(packets)],
    "loss": lambda packets: packets[np.random.default_rng(1).random(len(packets)) > 0.2],
    "replies early": replies_early,
}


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


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("web-paths-dirb", {"requests": 961, "new_refusals": 959}),
        ("dns-random-names", {"requests": 6000, "new_refusals": 6000}),
        ("snmp-communities", {"login_guesses": 300}),
        ("sip-register-guessing", {"login_failures": 240, "login_guesses": 240}),
        ("pgbouncer-guessing", {"login_guesses": 20, "login_new_users": 1}),
        ("negotiate-guessing", {"login_guesses": 30, "authenticated": 0}),
        ("ftp-guess-succeeds", {"login_guesses": 40, "authenticated": 1}),
        ("mail-stale-password", {"login_failures": 60, "login_guesses": 1}),
        ("ssh-keyscan", {"login_attempts": 0, "brief_login": 0}),
        ("redis-ordinary-errors", {"login_attempts": 0}),
        ("digest-stale-nonce", {"login_failures": 0, "authenticated": 1}),
        ("ntlm-post-to-login", {"login_failures": 0, "authenticated": 30}),
        ("ssh-keyboard-interactive", {"login_failures": 0, "authenticated": 20}),
        ("ssh-openssh-10", {"login_failures": 0, "authenticated": 20}),
    ],
)
def test_cases(shared_data, name, expected):
    found = records(shared_data / "cases" / f"{name}.pcap.gz")
    assert {column: found[column].sum() for column in expected} == expected


@pytest.mark.parametrize("tap", TAPS)
@pytest.mark.parametrize(
    ("name", "guesses"),
    [
        ("ftp-guess-succeeds", 40),
        ("ssh-one-guess-in-45s", 24),
        ("negotiate-guessing", 30),
        ("ssh-fleet-update", 0),
    ],
)
def test_guesses_through_imperfect_taps(shared_data, name, guesses, tap):
    decoder, extractor = Decoder(), Extractor(1000)
    batches = map(decoder.decode, CaptureReader([shared_data / "cases" / f"{name}.pcap.gz"]))
    found = [
        each for packets, data in batches for each in extractor.feed(PacketBatch(TAPS[tap](packets), data))
    ]
    snapshots = np.concatenate([*found, *extractor.finish()])
    # Where NTLM's two challenges cannot be told from its refusal, all three count.
    assert 0.7 * guesses <= snapshots["login_guesses"][snapshots["final"]].sum() <= 3 * guesses
