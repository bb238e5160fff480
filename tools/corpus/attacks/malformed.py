"""Packets that once crashed network stacks."""

from tools.corpus.attacks.attack import Attack, Variant, pick_attacker, pick_victim
from tools.corpus.traffic import wire
from tools.corpus.traffic.datagrams import Icmp
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.wire import SYN, Fragment


def land(scene: Scene) -> Attack:
    dice, victim = scene.dice, pick_victim(scene)
    count, rate = dice.count(1, 300), dice.spread(0.3, 1000)
    port, step = dice.choice((80, 139, 22, 23, 445)), dice.choice((0, 1))
    for index, time in enumerate(dice.paced(count, rate)):
        socket = victim.address, port + index * step
        scene.add(wire.tcp(time, socket, socket, SYN, dice.getrandbits(32)))
    return Attack(None, victim, f"{count} SYNs from the victim to itself at {rate:.3g}/s")


def teardrop(scene: Scene) -> Attack:
    """Pairs of fragments, the second starting inside the first."""
    dice, attacker, victim = scene.dice, pick_attacker(scene), pick_victim(scene)
    count, rate = dice.count(5, 500), dice.spread(0.5, 2000)
    first_bytes = dice.choice((36, 40, 64, 8 * dice.count(5, 180)))
    offset, second_bytes = 8 * dice.randint(1, first_bytes // 8 - 1), dice.choice((4, 8, first_bytes))
    port, fixed_port, protocol = dice.count(7, 60000), dice.chance(0.3), dice.choice(("udp", "udp", "icmp"))
    payload, identifier = bytes(max(first_bytes, offset + second_bytes) - 8), dice.getrandbits(15)
    for index, time in enumerate(dice.paced(count, rate)):
        source = attacker.address, 31337 if fixed_port else next(attacker.ports)
        if protocol == "udp":
            whole = wire.udp(time, source, (victim.address, port), payload)
        else:
            whole = wire.icmp(time, source[0], victim.address, Icmp.ECHO.at(source[0]), index, payload)
        for start, size, more in ((0, first_bytes, True), (offset, second_bytes, False)):
            placement = Fragment(identifier + index, start, more)
            scene.add(whole._replace(data=whole.data[start : start + size], fragment=placement))
    return Attack(attacker, victim, f"{count} pairs of overlapping {protocol} fragments at {rate:.3g}/s")


def ping_of_death(scene: Scene) -> Attack:
    """Echo requests whose fragments end beyond the largest IP packet."""
    dice, attacker, victim = scene.dice, pick_attacker(scene), pick_victim(scene)
    count, rate, payload = dice.count(1, 60), dice.spread(0.3, 100), bytes(dice.randint(65_530, 66_500))
    for index, time in enumerate(dice.paced(count, rate)):
        whole = wire.icmp(
            time, attacker.address, victim.address, Icmp.ECHO.at(victim.address), index, payload
        )
        scene.packets += wire.fragments(whole, index + 1, 1480)
    return Attack(attacker, victim, f"{count} oversized pings at {rate:.3g}/s")


VARIANTS: dict[str, Variant] = {
    "dos-land": land,
    "dos-teardrop": teardrop,
    "dos-ping-of-death": ping_of_death,
}
