"""Attacks after one another, at once, and hidden in other traffic."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from functools import partial

from featurize.packets import TCP, UDP
from tools.corpus.attacks.attack import CLEARANCE_SECONDS, Act, Variant, perform, pick_attacker, pick_victim
from tools.corpus.attacks.probes import port_scan
from tools.corpus.ordinary.days import DESKTOP, Day
from tools.corpus.traffic import wire
from tools.corpus.traffic.scene import Scene

Variants = Mapping[str, Variant]

_FLOODS = (
    "dos-syn",
    "dos-syn",
    "dos-udp",
    "dos-udp",
    "dos-udp-one-flow",
    "dos-connections",
    "dos-held-headers",
)
_GUESSING = ("r2l-ssh", "r2l-ftp", "r2l-telnet", "r2l-http-basic", "r2l-pop3", "r2l-slow-ssh", "r2l-sip")
_CROWDS = ("dos-syn-forged", "dos-udp-botnet", "dos-syn-botnet", "dos-icmp-forged", "dos-reflection-ntp")
_PROBES = ("probe-syn", "probe-connect", "probe-udp", "probe-sweep-*", "probe-slow-*", "probe-shared-*")
_LOGINS = (*_GUESSING, "r2l-slow-*", "r2l-shared-*", "r2l-spray*")
_DENIALS = (*_FLOODS, *_CROWDS, "dos-carpet-*", "dos-reflection-*", "dos-dns-*")


def _one_of(patterns: tuple[str, ...], variants: Variants, scene: Scene) -> Act:
    pattern = scene.dice.choice(patterns)
    name = scene.dice.choice([name for name in variants if fnmatch(name, pattern)])
    return perform(name, variants[name], scene)


def _on_one_port(patterns: tuple[str, ...], variants: Variants, scene: Scene) -> Act:
    """Labels tell two attacks from one source apart by port and time."""
    while not (act := _one_of(patterns, variants, scene)).attack.port:
        pass
    return act


def _scan(scene: Scene, seconds: float | None = None) -> Act:
    dice = scene.dice
    technique = dice.choice(("syn", "syn", "connect", "connect", "udp"))
    count = dice.randint(14, 25) if dice.chance(0.35) else dice.count(25, 1000)
    pace = count, count / seconds if seconds else dice.spread(1, 3000)
    return perform(f"probe-{technique}", partial(port_scan, technique, pace=pace), scene)


def _clear_of(scan: Act, other: Act) -> Act:
    """The scan without the other attack's port, if it comes to that port at about the same time."""
    on_port = {
        packet
        for packet in scan.packets
        if packet.protocol in (TCP, UDP) and other.attack.port in wire.ports(packet)
    }
    if all(
        not -CLEARANCE_SECONDS < packet.time - other.start < other.seconds + CLEARANCE_SECONDS
        for packet in on_port
    ):
        return scan
    return scan._replace(packets=[packet for packet in scan.packets if packet not in on_port])


def _cast(scene: Scene) -> None:
    scene.attacker, scene.victim = pick_attacker(scene), pick_victim(scene)


def scan_and(patterns: tuple[str, ...], scan_first: bool, variants: Variants, scene: Scene) -> list[Act]:
    """One source and one victim."""
    _cast(scene)
    scan, other, pause = _scan(scene), _on_one_port(patterns, variants, scene), scene.dice.spread(0.3, 600)
    other = other.starting_at(scan.end + pause if scan_first else scan.start - pause - other.seconds)
    return [_clear_of(scan, other), other]


def scan_during(patterns: tuple[str, ...], same_source: bool, variants: Variants, scene: Scene) -> list[Act]:
    dice = scene.dice
    _cast(scene)
    flood = (_on_one_port if same_source else _one_of)(patterns, variants, scene)
    if not same_source:
        scene.attacker = scene.anywhere()
    scan = _scan(scene, flood.seconds * dice.uniform(0.2, 0.8))
    scan = scan.starting_at(flood.start + flood.seconds * dice.uniform(0, 0.4))
    return [_clear_of(scan, flood) if same_source else scan, flood]


def at_once(first: tuple[str, ...], second: tuple[str, ...], variants: Variants, scene: Scene) -> list[Act]:
    """Attacks that have nothing to do with each other."""
    shorter, longer = sorted(
        (_one_of(patterns, variants, scene) for patterns in (first, second)), key=lambda act: act.seconds
    )
    return [longer, shorter.starting_at(scene.dice.uniform(longer.start, longer.end - shorter.seconds))]


def amid_noise(patterns: tuple[str, ...], variants: Variants, scene: Scene) -> list[Act]:
    """The noise itself is added with the surroundings."""
    return [_one_of(patterns, variants, scene)]


def in_a_day(patterns: tuple[str, ...], variants: Variants, scene: Scene) -> list[Act]:
    """A desktop that goes on with its user's day while it attacks."""
    scene.attacker = scene.local()
    act, day = _one_of(patterns, variants, scene), Day(scene, sites=100)
    day.live(scene.attacker, DESKTOP, scene.dice.count(80, 300))
    act = act.starting_at(scene.dice.uniform(0, day.seconds - act.seconds))
    return [act._replace(attack=act.attack._replace(routine=scene.take()))]


VARIANTS: dict[str, Callable[[Variants, Scene], list[Act]]] = {
    "probe-then-dos": partial(scan_and, _FLOODS, True),
    "probe-then-udp-flood": partial(scan_and, ("dos-udp", "dos-udp-one-flow"), True),
    "probe-then-r2l": partial(scan_and, _GUESSING, True),
    "dos-then-probe": partial(scan_and, _FLOODS, False),
    "probe-during-own-dos": partial(scan_during, _FLOODS, True),
    "probe-during-dos": partial(scan_during, _FLOODS[:4] + _CROWDS, False),
    "probe-with-r2l": partial(at_once, _PROBES, _LOGINS),
    "r2l-with-dos": partial(at_once, _LOGINS, _DENIALS),
    "probe-in-a-day": partial(in_a_day, ("probe-slow-*", "probe-slow-*", "probe-syn", "probe-sweep-connect")),
    "r2l-in-a-day": partial(in_a_day, ("r2l-slow-*", "r2l-spray*slow")),
    "probe-amid-noise": partial(amid_noise, _PROBES),
    "probe-slow-amid-noise": partial(amid_noise, ("probe-slow-*",)),
    "r2l-amid-noise": partial(amid_noise, _LOGINS),
    "dos-amid-noise": partial(amid_noise, _DENIALS),
}
