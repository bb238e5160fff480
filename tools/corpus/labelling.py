"""Puts an attack among ordinary traffic, and labels the two apart."""

import csv
from collections.abc import Iterable, Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from tools.corpus.attacks.attack import Attack
from tools.corpus.traffic import everyday
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.wire import Packet


class Label(NamedTuple):
    """A row of a labels file. An empty cell matches anything, and the last matching row wins."""

    kind: str
    src_ip: str = ""
    dest_ip: str = ""
    dest_port: str = ""


LABEL_COLUMNS = ("class", *Label._fields[1:])
ALL_NORMAL = Label("normal")


class Staged(NamedTuple):
    start: float
    end: float
    labels: list[Label]


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])


def address_of(host: Host | None) -> str:
    return str(ip_address(host.address)) if host else ""


def stage(scene: Scene, attack: Attack, kind: str, background: Sequence[Packet] = ()) -> Staged:
    """Adds ordinary traffic to a scene that holds only the attack. `kind` is the attack's class."""
    times = [packet.time for packet in scene.packets]
    start, end = min(times), max(times)
    _add_bystanders(scene, attack, kind, start, end, busy=not background)
    scene.packets += background
    return Staged(start, end, _labels(attack, kind, scene.packets[len(times) :]))


def _add_bystanders(scene: Scene, attack: Attack, kind: str, start: float, end: float, busy: bool) -> None:
    dice = scene.dice
    before, after = start - dice.spread(3, 60), end + dice.spread(1, 10)
    clients = [scene.anywhere() for _ in range(dice.count(2, 15))]
    if attack.victim:
        trouble = dice.choice((0, 0.1, 0.3)) if kind == "dos" else 0
        for _ in range(dice.count(15, 50) if kind == "dos" else dice.count(2, 15)):
            during = dice.chance(0.6)
            time = dice.uniform(start, end) if during else dice.uniform(before, after)
            client, port = dice.choice(clients), dice.choice((attack.service, attack.service, 80, 443, 53))
            if dice.chance(0.08):
                everyday.ping_a_few_times(scene, client, attack.victim, time)
            else:
                everyday.visit(scene, client, attack.victim, port, time, trouble * during)
    if busy:
        everyday.office(scene, clients, before, after, dice.count(3, 20))
    if attack.attacker and dice.chance(0.25):
        everyday.office(scene, [attack.attacker], before, after, dice.count(3, 30))


def _labels(attack: Attack, kind: str, ordinary: Sequence[Packet]) -> list[Label]:
    """All that the attacker opens, or all that reaches the victim of forged sources, but for honest pairs."""
    victim = address_of(attack.victim)
    blamed = [
        Label(kind, src_ip=address_of(attack.attacker)) if attack.attacker else Label(kind, dest_ip=victim)
    ]
    if attack.reflected_from:
        blamed.append(Label(kind, src_ip=victim, dest_port=str(attack.reflected_from)))
    addresses = {(packet.src, packet.dest) for packet in ordinary}
    pairs = {(str(ip_address(src)), str(ip_address(dest))) for src, dest in addresses}
    pairs |= {(dest, src) for src, dest in pairs}  # the originator may be a side that the tap never saw
    honest = [
        Label("normal", src, dest)
        for src, dest in sorted(pairs)
        if any(src == label.src_ip or dest == label.dest_ip for label in blamed)
    ]
    return [ALL_NORMAL, *blamed, *honest]
