"""Most of a day, sparsely used, with the trickle of failures that every host has."""

from collections.abc import Callable
from functools import partial

from tools.corpus.traffic import datagrams, everyday, wire
from tools.corpus.traffic.datagram_logins import Channel, Kerberos
from tools.corpus.traffic.datagrams import NO_SUCH_NAME
from tools.corpus.traffic.logins import LOGINS, USERS, password_of, sign_in_after_typos
from tools.corpus.traffic.noise import add_noise
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.sites import Site
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.tcp import Connection

_HOUR = 3600
_INSIDE_PORTS = (445, 631, 9100, 80, 443, 3389, 389, 139, 8009, 62078, 5000, 7680)


class Day:
    """The servers that a site's hosts use. Each method is one thing that a host does at one time."""

    def __init__(self, scene: Scene, sites: int) -> None:
        dice = scene.dice
        self.scene, self.dice, self.seconds = scene, dice, dice.uniform(8, 24) * _HOUR
        self.resolver, self.server = scene.local(), scene.local()
        self._sites = [
            (Site(scene, scene.remote(), dice.choice((443, 443, 80))), dice.word()) for _ in range(sites)
        ]
        self._inside = [
            scene.host_at(address) for address in dice.sample(scene.subnet(254), dice.count(3, 25))
        ]
        self._services = [
            (dice.choice(self._inside), dice.choice(_INSIDE_PORTS)) for _ in range(dice.count(4, 30))
        ]
        self._gone = [
            (
                scene.anywhere() if dice.chance(0.6) else dice.choice(self._inside),
                dice.choice(_INSIDE_PORTS),
                dice.chance(0.4),
            )
            for _ in range(dice.count(1, 10))
        ]
        self._logins = [LOGINS[name](dice) for name in ("ssh", dice.choice(("imap", "imaps", "http-form")))]
        self._kerberos, self._blocks_quic = Kerberos(dice), dice.chance(0.3)
        self._dead_share = dice.spread(0.003, 0.06)

    def browse(self, client: Host, time: float) -> None:
        dice, scene = self.dice, self.scene
        for _ in range(dice.count(1, 4)):
            site, name = self._sites[dice.count(1, len(self._sites)) - 1]
            time += dice.spread(0.01, 1)
            datagrams.look_up(scene, client, self.resolver, time, name=f"www.{name}.example")
            if dice.chance(self._dead_share):
                Connection(scene, client, scene.remote(), site.port, time + 0.1).knock(dice.randint(1, 4))
                continue
            if site.encrypted and dice.chance(0.3):
                quic = Channel(scene, client, site.server, time + 0.1, None)
                quic.exchange(
                    443, b"\xc3" + dice.randbytes(1199), dice.blob(900, 1200) * (not self._blocks_quic)
                )
                if not self._blocks_quic:
                    continue
            status = "404 Not Found" if dice.chance(0.05) else "200 OK"
            site.get(site.connect(client, time + 0.1), status=status).wait(dice.choice((0, 0, 30))).end()

    def use_inside_service(self, client: Host, time: float) -> None:
        connection = Connection(self.scene, client, *self.dice.choice(self._services), time).open()
        connection.ask(self.dice.blob(20, 400)).answer(self.dice.blob(20, 1400), 0.002).end()

    def try_what_is_gone(self, client: Host, time: float) -> None:
        server, port, refuses = self.dice.choice(self._gone)
        for attempt in range(self.dice.count(1, 4)):
            Connection(self.scene, client, server, port, time + 8 * attempt).fail(refuses, 3)

    def try_peers(self, client: Host, time: float) -> None:
        """A call or a shared update: a few strangers on high ports, or neighbours, of which some answer."""
        dice, scene = self.dice, self.scene
        source, neighbours = (client.address, next(client.ports)), dice.chance(0.2)
        for start in dice.arrivals(dice.count(1, 10), 5, time):
            if neighbours:
                connection = Connection(scene, client, dice.choice(self._inside), 7680, start)
                if dice.chance(0.6):
                    connection.knock(3)
                else:
                    connection.open().ask(dice.blob(70, 80)).answer(dice.blob(70, 900)).end()
                continue
            peer = scene.remote()
            hello = wire.udp(start, source, (peer.address, dice.randrange(1025, 65536)), dice.blob(20, 120))
            datagrams.send(scene, hello)
            if dice.chance(0.45):
                datagrams.reply(scene, peer, hello, dice.blob(20, 400))
            elif dice.chance(0.2):
                Target(scene, peer).react(hello, Port.CLOSED)

    def mistype_name(self, client: Host, time: float) -> None:
        name = self.dice.word(4, 14)
        for domain in ("example", "corp.example")[: self.dice.randint(1, 2)]:
            datagrams.look_up(
                self.scene, client, self.resolver, time, name=f"{name}.{domain}", code=NO_SUCH_NAME
            )

    def mistype_address(self, client: Host, time: float) -> None:
        dice = self.dice
        if dice.chance(0.5):
            port = dice.choice((22, 80, 3000, 8000, 8080, 8443, dice.randrange(1024, 10000)))
            Connection(self.scene, client, dice.choice(self._inside), port, time).refused()
            return
        nobody, word = (
            self._inside[0].address[:-1] + bytes([dice.randrange(1, 255)]),
            dice.getrandbits(15) << 16,
        )
        for index in range(dice.randint(1, 5)):
            datagrams.ping(self.scene, time + index, client.address, nobody, word + index, 56)

    def log_in(self, client: Host, time: float) -> None:
        dice, user = self.dice, self.dice.choice(USERS)
        typos = dice.choices((0, 1, 2), (85, 12, 3))[0]
        if dice.chance(0.7):
            sign_in_after_typos(self.scene, client, self.server, dice.choice(self._logins), time, typos, user)
            return
        for left in range(typos, -1, -1):
            channel = Channel(self.scene, client, self.server, time - 8 * left, None)
            self._kerberos.attempt(channel, user, password_of(user), not left)

    def check_in(self, client: Host, time: float) -> None:
        check = self.dice.choice((everyday.set_clock, everyday.ping_a_few_times))
        check(self.scene, client, self.resolver, time)

    def live(self, client: Host, habits: "Habits", actions: int) -> None:
        """Bursts of activity, with this host's own mix of the habits."""
        dice = self.dice
        weights = [weight * dice.spread(0.3, 3) for weight in habits.values()]
        bursts = [dice.uniform(0, self.seconds) for _ in range(dice.count(10, actions))]
        for habit in dice.choices(list(habits), weights, k=actions):
            habit(self, client, dice.choice(bursts) + dice.expovariate(1 / 120))


Habits = dict[Callable[[Day, Host, float], None], float]
_PHONE: Habits = {
    Day.browse: 60,
    Day.try_peers: 4,
    Day.try_what_is_gone: 4,
    Day.mistype_name: 2,
    Day.check_in: 4,
}
DESKTOP: Habits = _PHONE | {Day.use_inside_service: 20, Day.mistype_address: 1.5, Day.log_in: 5}
_SERVER: Habits = {Day.browse: 5, Day.use_inside_service: 30, Day.try_what_is_gone: 6, Day.check_in: 10}


def hosts_day(habits: Habits, most_hosts: int, actions: int, scene: Scene) -> None:
    day, hosts = Day(scene, scene.dice.count(20, actions)), scene.dice.count(1, most_hosts)
    for _ in range(hosts):
        day.live(scene.local(), habits, scene.dice.count(actions / 3, actions) // hosts)


def servers_day(noisy: bool, scene: Scene) -> None:
    """A public server: visitors, some with stale links or a closed port in mind, and its own errands."""
    dice, day = scene.dice, Day(scene, 10)
    site = Site(scene, day.server, dice.choice((80, 80, 443)))
    site.visitors(0, day.seconds, dice.count(150, 500) / day.seconds)
    for _ in range(dice.count(10, 120)):
        client, time = scene.remote(), dice.uniform(0, day.seconds)
        if dice.chance(0.5):
            site.get(site.connect(client, time), dice.choice(("/favicon.ico", None)), "404 Not Found").end()
        elif dice.chance(0.5):
            Connection(scene, client, day.server, 80 if site.encrypted else 443, time).refused()
        else:
            day.log_in(client, time)
    day.live(day.server, _SERVER, dice.count(50, 200))
    if noisy:
        add_noise(scene, [day.server], 0, day.seconds)


VARIANTS = {
    "normal-day-desktop": partial(hosts_day, DESKTOP, 3, 450),
    "normal-day-phone": partial(hosts_day, _PHONE, 2, 300),
    "normal-day-gateway": partial(hosts_day, DESKTOP, 1, 2500),
    "normal-day-server": partial(servers_day, False),
    "normal-day-amid-noise": partial(servers_day, True),
}
