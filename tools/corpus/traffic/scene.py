"""The hosts of one capture, and the packets that a tap between them sees."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.wire import Packet

Network = IPv4Network | IPv6Network

_SITE = {4: ip_network("198.18.0.0/16"), 6: ip_network("2001:db8:1::/112")}
_INTERNET = {4: ip_network("64.0.0.0/3"), 6: ip_network("2001:db8:8000::/33")}
_RESERVED_INTERNET = {4: ip_network("198.19.0.0/16"), 6: _INTERNET[6]}


def covering(addresses: Sequence[bytes]) -> Network:
    """The smallest network that holds all the addresses."""
    low, high = min(addresses), max(addresses)
    host_bits = (int.from_bytes(low) ^ int.from_bytes(high)).bit_length()
    return ip_network((low, 8 * len(low) - host_bits), strict=False)


@dataclass
class Host:
    address: bytes
    delay: float
    """The round trip between the tap and this host, in seconds."""
    ports: Iterator[int]
    """The source ports that it will use."""
    unix: bool
    """Its TCP uses timestamps and retries a SYN after 1 s, where Windows has none and waits longer."""
    loss: float = 0.0


class Scene:
    """One capture in the making. Time starts near 0."""

    def __init__(
        self, seed: str, version: int | None = None, residents: Sequence[bytes] = (), reserved: bool = False
    ) -> None:
        """`residents` are hosts of a capture that this one will be laid over.

        With `reserved`, even Internet hosts have addresses set aside for benchmarks and documentation.
        """
        self.dice = Dice(seed)
        self.version = version or (6 if self.dice.chance(0.15) else 4)
        self.packets: list[Packet] = []
        self.add = self.packets.append
        self.attacker: Host | None = None
        self.victim: Host | None = None
        """Set when several attacks share their parties."""
        self._residents = list(residents)
        self._taken = set(residents)
        self._free_subnets: list[int] = []
        self._internet = _RESERVED_INTERNET if reserved else _INTERNET
        self._site_delay = self.dice.spread(0.00003, 0.003)

    def take(self) -> list[Packet]:
        """Removes the packets so far, and returns them."""
        packets = self.packets.copy()
        self.packets.clear()
        return packets

    def address_in(self, network: Network) -> bytes:
        """An address that nothing else in the scene has."""
        while True:
            address = network[self.dice.randrange(network.num_addresses)].packed
            if address not in self._taken and 0 < address[-1] < 255:
                self._taken.add(address)
                return address

    def internet_address(self) -> bytes:
        return self.address_in(self._internet[self.version])

    def host_at(self, address: bytes, delay: float | None = None) -> Host:
        unix = self.dice.chance(0.7)
        delay = delay or self._site_delay * self.dice.uniform(0.5, 2)
        return Host(address, delay, self._ephemeral_ports(unix), unix)

    def local(self) -> Host:
        return self.host_at(self.address_in(_SITE[self.version]))

    def remote(self) -> Host:
        host = self.host_at(self.internet_address(), self.dice.spread(0.004, 0.3))
        host.loss = self.dice.choice((0, 0, 0, 0.002, 0.02))
        return host

    def anywhere(self) -> Host:
        return self.local() if self.dice.chance(0.55) else self.remote()

    def resident(self) -> Host | None:
        """Sometimes a host of the underlying capture, but only once: two might already talk to each other."""
        candidates = [address for address in self._residents if (len(address) == 4) == (self.version == 4)]
        if not candidates or self.dice.chance(0.65):
            return None
        self._residents.clear()
        return self.host_at(self.dice.choice(candidates))

    def subnet(self, size: int) -> list[bytes]:
        """Consecutive private addresses."""
        network = ip_network("10.128.0.0/9" if self.version == 4 else "2001:db8:2::/105")
        if not self._free_subnets:
            self._free_subnets = self.dice.sample(range(1, 126), 125)
        first = network[self._free_subnets.pop() << 16]
        return [(first + index).packed for index in range(1, size + 1)]

    def crowd(self, size: int, together: bool) -> list[Host]:
        """Internet hosts, scattered or `together` in one subnet."""
        if not together:
            return [self.remote() for _ in range(size)]
        subnet, delay = self.internet_address()[:-1], self.dice.spread(0.004, 0.2)
        addresses = [subnet + bytes([last]) for last in self.dice.sample(range(1, 255), size)]
        self._taken.update(addresses)
        return [self.host_at(address, delay) for address in addresses]

    def _ephemeral_ports(self, unix: bool) -> Iterator[int]:
        low, size = (32768, 28229) if unix else (49152, 16381)  # prime sizes, so any step visits every port
        step = self.dice.choice((2, 14, self.dice.randrange(1, size))) if unix else 1
        return (low + index % size for index in itertools.count(self.dice.randrange(size), step))

    def lag(self, host: Host) -> float:
        """How long after a packet to this host its reaction is seen."""
        return host.delay * (1 + 0.3 * self.dice.random() ** 3)
