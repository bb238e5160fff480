"""DNS queries for which "no such name" is the usual answer."""

from collections.abc import Callable
from functools import partial

from tools.corpus.traffic import datagrams
from tools.corpus.traffic.datagrams import NO_SUCH_NAME
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Scene

Questions = Callable[[Dice], list[tuple[str, bool]]]
"""The names that one task asks for, and whether each exists."""


def _reversed_address(dice: Dice) -> str:
    return ".".join(str(dice.randrange(1, 224)) for _ in range(4))


def _block_lists(dice: Dice) -> list[tuple[str, bool]]:
    """A mail filter checks a sender's address, and sometimes a domain or a digest."""
    address = _reversed_address(dice)
    names = [f"{address}.{zone}.example" for zone in ("zen", "bl", "dnsbl", "list")[: dice.randint(2, 4)]]
    names += [f"{dice.word(4, 16)}.net.dbl.example"] * dice.chance(0.3)
    names += [f"{dice.randbytes(16).hex()}.hash.example"] * dice.chance(0.05)
    return [(name, dice.chance(0.07)) for name in names]


def _search_domains(dice: Dice) -> list[tuple[str, bool]]:
    """Every suffix is tried before the name itself. A browser also tests its resolver with random names."""
    if dice.chance(0.02):
        return [(f"{dice.word(7, 15)}.corp.example", False) for _ in range(3)]
    name = f"{Dice(dice.count(1, 80)).word(3, 14)}.example.net"
    suffixes = ("shop.svc.cluster.local", "svc.cluster.local", "cluster.local")
    return [*((f"{name}.{suffix}", False) for suffix in suffixes), (name, True)]


def _reverse(dice: Dice) -> list[tuple[str, bool]]:
    return [(f"{_reversed_address(dice)}.in-addr.arpa", dice.chance(0.4))]


def look_ups(questions: Questions, scene: Scene) -> None:
    dice, resolver = scene.dice, scene.anywhere()
    clients, rate = [scene.local() for _ in range(dice.count(1, 6))], dice.spread(2, 600)
    source_port = next(clients[0].ports) if dice.chance(0.3) else None
    left, time = min(int(rate * 600), dice.count(600, 2500)), 0.0
    while left > 0:
        client, names = dice.choice(clients), questions(dice)
        for index, (name, exists) in enumerate(names):
            code = 0 if exists else NO_SUCH_NAME
            datagrams.look_up(scene, client, resolver, time + index * 0.002, True, source_port, name, code)
        left, time = left - len(names), time + dice.expovariate(rate / len(names))


VARIANTS = {
    "normal-block-lists": partial(look_ups, _block_lists),
    "normal-search-domains": partial(look_ups, _search_domains),
    "normal-reverse-lookups": partial(look_ups, _reverse),
}
