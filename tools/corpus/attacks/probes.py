"""Port scans and host sweeps."""

import itertools
from collections.abc import Callable
from functools import partial

from featurize.packets import ICMP, ICMPV6, TCP, UDP
from tools.corpus.attacks.attack import Attack, Variant, pick_attacker, pick_victim, raw_source_ports
from tools.corpus.traffic import datagrams, sctp, web, wire
from tools.corpus.traffic.datagrams import Icmp
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Host, Scene, covering
from tools.corpus.traffic.ssh import SERVER_BANNERS
from tools.corpus.traffic.targets import Port, Target, disown
from tools.corpus.traffic.tcp import MSS_OPTION, Connection
from tools.corpus.traffic.wire import ACK, FIN, PSH, SYN, URG, Packet

TCP_PORTS = (
    80, 23, 443, 21, 22, 25, 3389, 110, 445, 139, 143, 53, 135, 3306, 8080, 1723, 111, 995, 993, 5900, 1025,
    587, 8888, 199, 1720, 465, 548, 113, 81, 6001, 10000, 514, 5060, 179, 2000, 8443, 8000, 554, 1433, 5432,
    6379, 9200, 27017, 389, 631, 2049, 5985, 9100,
)  # fmt: skip
UDP_PORTS = (161, 137, 123, 53, 1900, 5060, 500, 69, 111, 138, 1434, 67, 520, 514, 4500, 5353, 11211, 623)
_UDP_REQUESTS = {123: datagrams.NTP_REQUEST, 161: datagrams.SNMP_GET, 1900: datagrams.SSDP_SEARCH}
_BANNERS = {
    21: b"220 (vsFTPd 3.0.5)\r\n",
    22: SERVER_BANNERS[0],
    25: b"220 mail.example ESMTP\r\n",
    110: b"+OK ready\r\n",
    143: b"* OK ready\r\n",
}
_RAW_FLAGS = {"syn": SYN, "fin": FIN, "null": 0, "xmas": FIN | PSH | URG, "ack": ACK, "maimon": FIN | ACK}
_RAW_FLAGS |= {"syn-ack": SYN | ACK}
_TRUSTED_PORTS = (20, 53, 53, 80, 443, 443)
_DISGUISES = {"udp": (53,), **dict.fromkeys(("syn", "fin", "null", "xmas", "fragmented"), (53, 20, 80))}
_LONGEST_SECONDS = 900


class Scanner:
    """A tool with its habits. `probe` tries one port, or one host, in the manner of its technique."""

    def __init__(self, scene: Scene, technique: str, disguised: bool = False) -> None:
        dice = scene.dice
        self.scene, self.dice, self.technique = scene, dice, technique
        self.host = pick_attacker(scene)
        self.ports = UDP_PORTS if "udp" in technique else sctp.PORTS if technique == "sctp" else TCP_PORTS
        self.retries = dice.choice((0, 0, 1, 1, 2))
        self._source_ports = raw_source_ports(scene, disguises=_DISGUISES.get(technique, ()))
        self._timeout = dice.spread(0.1, 3)
        self._retry_shift = dice.choice((0, 1, 2))
        self._resets = dice.chance(0.6)
        self._options = MSS_OPTION * dice.chance(0.6)
        self._padding = dice.count(1, 100) * dice.chance(0.25)
        self._ping_bytes = dice.choice((0, 0, 8, 32, 56, 56))
        self._word, self._word_step = dice.getrandbits(32), dice.choice((0, 1, 1 << 16, 40503 << 16))
        if disguised:
            self._source_ports, self._retry_shift = itertools.repeat(dice.choice(_TRUSTED_PORTS)), 0

    def probe(self, time: float, target: Target, port: int, state: Port) -> Packet:
        """Returns the first packet sent."""
        first = len(self.scene.packets)
        if self.technique in ("connect", "banner"):
            self._connect(time, target, port, state)
            return self.scene.packets[first]
        source_port, sequence = next(self._source_ports), self.dice.getrandbits(32)
        for attempt in range(1 + self.retries):
            source = self.host.address, min(source_port + attempt * self._retry_shift, 65535)
            packet = self._packet(
                time + attempt * self._timeout, source, (target.host.address, port), sequence
            )
            if self._deliver(packet, target, port, state):
                break
        return self.scene.packets[first]

    def _packet(
        self, time: float, source: tuple[bytes, int], dest: tuple[bytes, int], sequence: int
    ) -> Packet:
        if self.technique in ("ping", "timestamp"):
            kind, size = (Icmp.ECHO, self._ping_bytes) if self.technique == "ping" else (Icmp.TIMESTAMP, 12)
            self._word = (self._word + self._word_step) % 2**32
            return wire.icmp(time, source[0], dest[0], kind.at(dest[0]), self._word, bytes(size))
        if self.technique == "sctp":
            return sctp.packet(time, source, dest, 0, sctp.INIT, sctp.initiation(sequence))
        if self.technique == "udp":
            return wire.udp(time, source, dest, bytes(self._padding))
        if self.technique == "udp-payload":
            known = _UDP_REQUESTS.get(dest[1]) or (dest[1] in UDP_PORTS and datagrams.dns_query(self.dice))
            return wire.udp(time, source, dest, known or self.dice.randbytes(self._padding))
        flags = _RAW_FLAGS.get(self.technique, SYN)
        acknowledgement = self.dice.getrandbits(32) if flags & ACK else 0
        return wire.tcp(
            time, source, dest, flags, sequence, acknowledgement, options=self._options * (flags == SYN)
        )

    def _deliver(self, packet: Packet, target: Target, port: int, state: Port) -> bool:
        """Whether anything came back."""
        scene = self.scene
        if self.technique == "fragmented":
            scene.packets += wire.fragments(packet, self.dice.getrandbits(16), 8 if self._resets else 16)
        else:
            scene.add(packet)
        sent = len(scene.packets)
        if self.technique == "sctp":
            target.react_to_init(packet, int.from_bytes(packet.data[-4:]), state)
        elif syn_ack := target.react(packet, state):
            disown(scene, self.host, syn_ack)
        elif self.technique == "udp-payload" and state is Port.OPEN and port in UDP_PORTS:
            datagrams.reply(scene, target.host, packet, self.dice.blob(40, 400))
        return len(scene.packets) > sent

    def _connect(self, time: float, target: Target, port: int, state: Port) -> None:
        connection = Connection(self.scene, self.host, target.host, port, time)
        if state is Port.CLOSED:
            connection.refused()
        elif state is not Port.OPEN:
            connection.knock(1 + self.retries * (self._timeout > 1))
            target.react(self.scene.packets[-1], state)
            if self.retries and self._timeout <= 1:
                Connection(self.scene, self.host, target.host, port, time + self._timeout).knock()
        elif self.technique == "banner":
            self.identify(connection.open(), port)
        elif self._resets:
            connection.open().reset()
        else:
            connection.open().close()

    def identify(self, connection: Connection, port: int) -> None:
        if port in _BANNERS:
            connection.answer(_BANNERS[port], 0.01)
        elif port in web.TLS_PORTS:
            web.Tls(self.dice).shake(connection)
        else:
            connection.wait(self._timeout).ask(b"GET / HTTP/1.0\r\n\r\n")
            connection.answer(web.response("200 OK", self.dice.count(50, 2000)) * self.dice.chance(0.7), 0.05)
        connection.end()


def _pace(dice: Dice) -> tuple[int, float]:
    """A number of probes, and how many go in a second. Slow scans are the hard ones, so half are slow."""
    rate = dice.spread(1 / 3.3, 10) if dice.chance(0.5) else dice.spread(10, 50_000)
    return min(dice.count(25, 3000), int(rate * _LONGEST_SECONDS)), rate


def _port_list(dice: Dice, common: tuple[int, ...], count: int) -> list[int]:
    style = dice.choice(("common", "common", "low", "range", "any"))
    if style == "common":
        others = dice.sample(range(1, max(10_000, count + 1)), count)
        ports = list(dict.fromkeys([*common, *others]))[:count]
    elif style == "any":
        ports = dice.sample(range(1, 65536), count)
    else:
        first = 1 if style == "low" else dice.count(1, 65536 - count)
        ports = list(range(first, first + count))
    return sorted(ports) if dice.chance(0.4) else dice.sample(ports, count)


def _port_states(dice: Dice, common: tuple[int, ...], many_open: bool) -> Callable[[int], Port]:
    """A host's firewall and services."""
    usual = dice.choices((Port.CLOSED, Port.FILTERED, Port.PROHIBITED), (6, 3, 1))[0]
    open_share = dice.spread(0.02, 0.4) if many_open else dice.spread(0.0005, 0.03)
    common_share, odd_share = dice.uniform(0.05, 0.5), dice.choice((0, 0, 0.02, 0.3))

    def state(port: int) -> Port:
        if dice.chance(common_share if port in common else open_share):
            return Port.OPEN
        return dice.choice((Port.CLOSED, Port.FILTERED)) if dice.chance(odd_share) else usual

    return state


def port_scan(
    technique: str, scene: Scene, pace: tuple[int, float] | None = None, disguised: bool = False
) -> Attack:
    dice, scanner = scene.dice, Scanner(scene, technique, disguised)
    target = Target(scene, pick_victim(scene))
    count, rate = pace or _pace(dice)
    state = _port_states(dice, scanner.ports, technique == "banner")
    if dice.chance(0.3):
        _discover(scene, scanner.host, target)
    for time, port in zip(dice.paced(count, rate), _port_list(dice, scanner.ports, count), strict=True):
        scanner.probe(time, target, port, state(port))
    words = f"{technique} scan of {count} ports at {rate:.3g}/s, {scanner.retries} retries"
    return Attack(scanner.host, target.host, words)


def disguised_scan(techniques: tuple[str, ...], scene: Scene) -> Attack:
    """From a port that firewalls tend to trust, so that the probes pass for a server's packets."""
    attack = port_scan(scene.dice.choice(techniques), scene, disguised=True)
    return attack._replace(parameters=f"{attack.parameters}, from a server's port")


def slow_scan(techniques: tuple[str, ...], scene: Scene) -> Attack:
    return port_scan(scene.dice.choice(techniques), scene, scene.dice.slow_pace())


def repeated_scan(scene: Scene) -> Attack:
    """The same ports again, minutes or hours later."""
    dice = scene.dice
    scanner, target = (
        Scanner(scene, dice.choice(("syn", "syn", "connect", "udp"))),
        Target(scene, pick_victim(scene)),
    )
    state, rate, start = _port_states(dice, scanner.ports, False), dice.spread(1, 5000), 0.0
    states = {port: state(port) for port in _port_list(dice, scanner.ports, dice.count(30, 500))}
    rounds = dice.randint(2, 4)
    for _ in range(rounds):
        for time, port in zip(dice.paced(len(states), rate), states, strict=True):
            scanner.probe(start + time, target, port, states[port])
        start += time + dice.spread(30, 10_000)
    words = f"{scanner.technique} scan of {len(states)} ports at {rate:.3g}/s, {rounds} times"
    return Attack(scanner.host, target.host, words)


def shared_scan(together: bool, across_hosts: bool, scene: Scene) -> Attack:
    """Many sources, each of which tries only a few ports or hosts."""
    dice = scene.dice
    scanner = Scanner(scene, dice.choice(("syn", "syn", "syn", "connect", "connect", "udp")))
    sources, each = scene.crowd(dice.count(8, 200), together), dice.count(1.5, 8)
    each, rate = max(each, -(-40 // len(sources))), dice.spread(0.1, 300)
    count, network, victim = len(sources) * each, None, None
    if across_hosts:
        addresses, port, live_share = (
            scene.subnet(count),
            dice.choice(scanner.ports[:18]),
            dice.spread(0.02, 0.5),
        )
        states = (
            dice.choice((Port.OPEN, Port.CLOSED)) if dice.chance(live_share) else Port.FILTERED
            for _ in addresses
        )
        probes = [(Target(scene, scene.host_at(address)), port, next(states)) for address in addresses]
        network = covering(addresses)
    else:
        victim, state = pick_victim(scene), _port_states(dice, scanner.ports, False)
        target = Target(scene, victim)
        probes = [(target, port, state(port)) for port in _port_list(dice, scanner.ports, count)]
    turns = sources * each if dice.chance(0.5) else [source for source in sources for _ in range(each)]
    for time, source, probe in zip(dice.paced(count, rate), turns, probes, strict=True):
        scanner.host = source
        scanner.probe(time, *probe)
    words = f"{scanner.technique} probes at {rate:.3g}/s, {each} from each of {len(sources)} sources"
    return Attack(None, victim, words, network=network)


def protocol_scan(scene: Scene) -> Attack:
    """Bare IP headers, to learn which protocols a host speaks."""
    dice, attacker, target = scene.dice, pick_attacker(scene), Target(scene, pick_victim(scene))
    numbers = [number for number in range(256) if number not in (ICMP, TCP, UDP, ICMPV6)]
    numbers = dice.sample(numbers, dice.choice((len(numbers), len(numbers), dice.count(30, 250))))
    rate, retries, timeout = dice.spread(0.1, 5000), dice.randint(0, 2), dice.spread(0.1, 3)
    state, payload = dice.choice((Port.CLOSED, Port.CLOSED, Port.FILTERED)), bytes(dice.choice((0, 0, 8, 40)))
    for time, number in zip(
        dice.paced(len(numbers), rate), sorted(numbers) if dice.chance(0.4) else numbers, strict=True
    ):
        for attempt in range(1 + retries):
            packet = Packet(time + attempt * timeout, attacker.address, target.host.address, number, payload)
            target.react(datagrams.send(scene, packet), state)
            if scene.packets[-1] is not packet:
                break
    return Attack(attacker, target.host, f"{len(numbers)} IP protocols at {rate:.3g}/s, {retries} retries")


def scan_all_ports(scene: Scene) -> Attack:
    dice = scene.dice
    return port_scan(
        dice.choice(("syn", "connect")), scene, (dice.count(30_000, 65_535), dice.spread(1000, 50_000))
    )


def scan_versions(scene: Scene) -> Attack:
    """A quick scan, then a series of questions to each open port to learn what runs there."""
    dice, scanner = scene.dice, Scanner(scene, "syn")
    target, ports = Target(scene, pick_victim(scene)), _port_list(dice, TCP_PORTS, dice.count(25, 1000))
    listening = dice.sample(ports, dice.count(2, 10))
    usual = dice.choice((Port.CLOSED, Port.CLOSED, Port.FILTERED))
    for time, port in zip(dice.paced(len(ports), dice.spread(50, 20_000)), ports, strict=True):
        scanner.probe(time, target, port, Port.OPEN if port in listening else usual)
    for port in listening:
        start = time + 0.1
        for _ in range(dice.count(1, 25)):
            connection = Connection(scene, scanner.host, target.host, port, start).open()
            scanner.identify(connection, port)
            start = connection.time
    return Attack(scanner.host, target.host, f"scan of {len(ports)} ports, then versions of {len(listening)}")


def _discover(scene: Scene, scanner: Host, target: Target) -> None:
    """The ping with which a scanner checks that its target is up."""
    request = datagrams.ping(scene, -0.2, scanner.address, target.host.address, scene.dice.getrandbits(32), 0)
    target.react(request, Port.OPEN)


def _addresses(scene: Scene, reach: str, count: int) -> list[bytes]:
    dice = scene.dice
    if reach == "random":
        return [scene.internet_address() for _ in range(count)]
    addresses = dice.sample(scene.subnet(65534), count) if reach == "wide" else scene.subnet(count)
    return sorted(addresses) if dice.chance(0.6) else dice.sample(addresses, count)


def sweep(
    techniques: tuple[str, ...],
    reach: str,
    scene: Scene,
    block: bool = False,
    slow: bool = False,
    disguised: bool = False,
) -> Attack:
    """One port on many hosts or, for a `block` scan, a few. On a `farm`, nearly all hosts have it open."""
    dice = scene.dice
    scanner, router = Scanner(scene, dice.choice(techniques), disguised), Target(scene, scene.local())
    count, rate = dice.slow_pace() if slow else _pace(dice)
    ports = dice.sample(scanner.ports[:18], dice.count(2, 12) if block else 1)
    live_share = dice.spread(0.003, 0.2)
    if reach == "subnet":
        live_share = dice.choice((dice.spread(0.02, 0.3), dice.spread(0.02, 0.3), dice.uniform(0.3, 0.9), 1))
    elif reach == "farm":
        count, live_share = min(count, 250), dice.choice((1, dice.uniform(0.7, 1)))
    delay = dice.spread(0.01, 0.2) if reach == "random" else None
    addresses = _addresses(scene, reach, max(-(-count // len(ports)), 6))
    hosts = [(Target(scene, scene.host_at(address, delay)), dice.chance(live_share)) for address in addresses]
    probes = [(host, port) for host in hosts for port in ports]
    if dice.chance(0.5):
        probes.sort(key=lambda probe: probe[1])
    open_share, router_complains = dice.choice((0, dice.spread(0.05, 0.9))), dice.chance(0.4)
    open_share = 1 if reach == "farm" else open_share
    for time, ((target, live), port) in zip(dice.paced(len(probes), rate), probes, strict=True):
        state = (Port.OPEN if dice.chance(open_share) else Port.CLOSED) if live else Port.FILTERED
        packet = scanner.probe(time, target, port, state)
        if router_complains and not live:
            router.complain(packet, Icmp.HOST_UNREACHABLE, after=3)  # once its address resolution gives up
    words = f"{scanner.technique} sweep of {len(hosts)} hosts ({reach}, {live_share:.0%} live)"
    served = next((target.host for target, live in hosts if live), None) if reach != "random" else None
    network = covering(addresses) if reach != "random" else None
    return Attack(scanner.host, served, f"{words}, {len(ports)} ports, at {rate:.3g}/s", network=network)


_PORT_TECHNIQUES = (*_RAW_FLAGS, "connect", "banner", "fragmented", "udp", "udp-payload", "sctp")
_ANY_SWEEP = ("ping", "syn", "syn", "connect", "udp-payload")

VARIANTS: dict[str, Variant] = {
    **{f"probe-{technique}": partial(port_scan, technique) for technique in _PORT_TECHNIQUES},
    "probe-all-ports": scan_all_ports,
    "probe-versions": scan_versions,
    "probe-sweep-ping": partial(sweep, ("ping",), "subnet"),
    "probe-sweep-timestamp": partial(sweep, ("timestamp",), "subnet"),
    "probe-sweep-syn": partial(sweep, ("syn", "syn", "syn", "ack"), "subnet"),
    "probe-sweep-connect": partial(sweep, ("connect", "banner"), "subnet"),
    "probe-sweep-udp": partial(sweep, ("udp", "udp-payload"), "subnet"),
    "probe-sweep-farm": partial(
        sweep, ("banner", "banner", "banner", "connect", "syn", "udp-payload"), "farm"
    ),
    "probe-sweep-wide": partial(sweep, _ANY_SWEEP, "wide"),
    "probe-sweep-random": partial(sweep, _ANY_SWEEP, "random"),
    "probe-block": partial(sweep, ("syn", "syn", "connect", "udp"), "subnet", block=True),
    "probe-sweep-disguised": partial(sweep, ("ack", "syn-ack", "fin"), "subnet", disguised=True),
    "probe-disguised-ack": partial(disguised_scan, ("ack",)),
    "probe-disguised-fin": partial(disguised_scan, ("fin", "maimon")),
    "probe-disguised-syn-ack": partial(disguised_scan, ("syn-ack",)),
    "probe-ip-protocols": protocol_scan,
    "probe-repeated": repeated_scan,
    "probe-slow-syn": partial(slow_scan, ("syn",)),
    "probe-slow-connect": partial(slow_scan, ("connect",)),
    "probe-slow-udp": partial(slow_scan, ("udp", "udp-payload")),
    "probe-slow-flags": partial(slow_scan, ("fin", "null", "xmas", "ack", "syn-ack")),
    "probe-slow-sweep-ping": partial(sweep, ("ping",), "subnet", slow=True),
    "probe-slow-sweep-syn": partial(sweep, ("syn",), "subnet", slow=True),
    "probe-slow-sweep-connect": partial(sweep, ("connect", "connect", "udp-payload"), "subnet", slow=True),
    "probe-slow-sweep-wide": partial(sweep, _ANY_SWEEP, "wide", slow=True),
    "probe-slow-block": partial(sweep, ("syn", "connect"), "subnet", block=True, slow=True),
    "probe-shared-subnet": partial(shared_scan, True, False),
    "probe-shared-scattered": partial(shared_scan, False, False),
    "probe-shared-sweep-subnet": partial(shared_scan, True, True),
    "probe-shared-sweep-scattered": partial(shared_scan, False, True),
}
