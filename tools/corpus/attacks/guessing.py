"""Password guessing."""

import heapq
import itertools
from functools import partial

from tools.corpus.attacks.attack import Attack, Variant, pick_attacker, pick_victim
from tools.corpus.traffic.datagram_logins import DATAGRAM_LOGINS, Channel, Kerberos
from tools.corpus.traffic.logins import LOGINS, USERS, Login, password_of, sign_in_after_typos
from tools.corpus.traffic.scene import Host, Scene, covering
from tools.corpus.traffic.tcp import Connection

_LONG_LIVED = ("ftp", "telnet", "pop3", "imap", "smtp", "http-basic", "http-form", "ssh", "imaps", "xml-rpc")
_TEXT = ("ftp", "telnet", "pop3", "imap", "smtp")
_DATABASES = ("mysql", "postgresql", "ldap", "redis")
_WEB = ("http-basic", "http-form", "http-form-200", "http-ntlm", "xml-rpc")
_ANY = ("ssh", "ssh", "ssh", "rdp", *_TEXT, *_DATABASES, *_WEB, "sip", "kerberos")
_HTTPS = ("https-form", "https-form", "https-basic")


class Guesser:
    """A tool with its habits, and the server's delay after a wrong password."""

    def __init__(self, scene: Scene, service: str) -> None:
        dice = scene.dice
        self.scene, self.service, self.host = scene, service, pick_attacker(scene)
        self.login: Login = LOGINS[service](dice)
        if service == "ssh" and dice.chance(0.15):
            self.login.port = 2222
        self.tries = min(dice.choice((1, 1, 1, 2, 3, 3, 4, 6)), self.login.most_tries)
        delayed = dice.chance(0.1 if service.startswith(("http", "xml")) else 0.5)
        self.delay = dice.uniform(1, 4) if delayed else dice.spread(0.0005, 0.1)
        self.users = dice.sample(USERS, dice.choice((1, 1, len(USERS))))
        self.password = ""
        """The one password, if it is the user names that change. Each is then used once."""
        self._ending = dice.choice(("polite", "close", "close", "reset", "server"))

    def session(self, victim: Host, time: float, pause: float = 0.0, succeeds: bool = False) -> float:
        """One connection of wrong passwords, unless the last `succeeds`. Returns when it ended."""
        dice = self.scene.dice
        connection = Connection(self.scene, self.host, victim, self.login.port, time).open()
        self.login.greet(connection)
        user = dice.choice(self.users)
        for left in reversed(range(self.tries)):
            pair = (dice.word(5, 10), self.password) if self.password else (user, dice.word(4, 12))
            self.login.attempt(connection, *pair, succeeds and not left, self.delay * dice.uniform(0.8, 1.2))
            connection.wait(pause)
        for _ in range(dice.randint(0, 4) if succeeds else 0):
            self.login.work(connection)
        if self._ending == "polite":
            self.login.leave(connection)
        if self._ending == "reset":
            connection.reset()
        else:
            connection.close(by_server=self._ending == "server")
        return connection.time

    def honest_login(self, client: Host, server: Host, time: float, mistypes: bool) -> None:
        login = LOGINS[self.service](self.scene.dice) if self.service == "ssh" else self.login
        login.port = self.login.port
        sign_in_after_typos(self.scene, client, server, login, time, mistypes, self.scene.dice.choice(USERS))


class DatagramGuesser:
    """The same for a service without connections."""

    tries, delay = 1, 0.0

    def __init__(self, scene: Scene, service: str) -> None:
        dice = scene.dice
        self.scene, self.service, self.host = scene, service, pick_attacker(scene)
        self.login = DATAGRAM_LOGINS[service](dice)
        self.users, self.password = dice.sample(USERS, dice.choice((1, 1, len(USERS)))), ""
        self._source_port = (
            next(self.host.ports) if dice.chance(0.15 if service == "kerberos" else 0.55) else None
        )

    def session(self, victim: Host, time: float, pause: float = 0.0, succeeds: bool = False) -> float:
        dice, channel = self.scene.dice, Channel(self.scene, self.host, victim, time, self._source_port)
        user = dice.word(5, 10) if self.password else dice.choice(self.users)
        self.login.attempt(channel, user, self.password or dice.word(4, 12), succeeds)
        return channel.time

    def honest_login(self, client: Host, server: Host, time: float, mistypes: bool) -> None:
        dice, channel = self.scene.dice, Channel(self.scene, client, server, time, None)
        login, user = DATAGRAM_LOGINS[self.service](dice), dice.choice(USERS)
        login.port = self.login.port
        if mistypes:
            login.attempt(channel, user, dice.word(), False)
            channel.time += dice.spread(3, 20)
        login.attempt(channel, user, password_of(user), True)


def _guesser(scene: Scene, service: str) -> Guesser | DatagramGuesser:
    return (DatagramGuesser if service in DATAGRAM_LOGINS else Guesser)(scene, service)


def _attack(guesser: Guesser | DatagramGuesser, victim: Host, words: str) -> Attack:
    port = guesser.login.port
    service = port if isinstance(guesser, Guesser) else 80
    return Attack(guesser.host, victim, words, service, port, honest_login=guesser.honest_login)


def _run(
    guesser: Guesser | DatagramGuesser,
    victim: Host,
    count: int,
    rate: float,
    succeeds: bool = False,
    fewest_workers: int = 1,
) -> Attack:
    """Workers that each start a session when their last has ended, and no sooner than the rate allows."""
    dice = guesser.scene.dice
    # Enough workers for one session every 3 s, whatever the server's delay.
    workers = min(max(dice.count(1, 16), int(guesser.tries * guesser.delay / 3) + 1, fewest_workers), 16)
    free_at = [0.0] * workers
    for number, time in enumerate(dice.paced(count, rate), start=1):
        ended = guesser.session(victim, max(time, free_at[0]), succeeds=succeeds and number == count)
        heapq.heapreplace(free_at, ended)
    words = f"{count} {guesser.service} sessions at {count / max(free_at):.3g}/s, {guesser.tries} tries each"
    words += f", {workers} at once, {guesser.delay:.2g} s delay" + ", the last one right" * succeeds
    return _attack(guesser, victim, words)


def _pace(scene: Scene, given: tuple[int, float] | None = None) -> tuple[int, float]:
    dice = scene.dice
    rate = dice.spread(1 / 3.3, 3) if dice.chance(0.45) else dice.spread(3, 500)
    return given or (dice.count(25, 600 if dice.chance(0.1) else 200), rate)


def guess(service: str, scene: Scene, pace: tuple[int, float] | None = None) -> Attack:
    return _run(_guesser(scene, service), pick_victim(scene), *_pace(scene, pace))


def guess_slowly(services: tuple[str, ...], scene: Scene) -> Attack:
    dice, guesser = scene.dice, _guesser(scene, scene.dice.choice(services))
    guesser.tries = 1 if dice.chance(0.8) else guesser.tries
    return _run(guesser, pick_victim(scene), *dice.slow_pace(), succeeds=dice.chance(0.15))


def guess_until_right(scene: Scene) -> Attack:
    return _run(_guesser(scene, scene.dice.choice(_ANY)), pick_victim(scene), *_pace(scene), succeeds=True)


def guess_on_odd_port(scene: Scene) -> Attack:
    dice, guesser = scene.dice, _guesser(scene, scene.dice.choice(_ANY[:-1]))
    guesser.login.port = dice.randrange(1024, 32768)
    return _run(guesser, pick_victim(scene), *(dice.slow_pace() if dice.chance(0.3) else _pace(scene)))


def guess_over_https(scene: Scene) -> Attack:
    """Only a fast run can be told from an API's client."""
    dice, guesser = scene.dice, Guesser(scene, scene.dice.choice(_HTTPS))
    guesser.tries, guesser.delay = dice.choice((1, 1, 1, dice.count(5, 100))), dice.spread(0.002, 0.2)
    count = max(dice.count(100, 400) // guesser.tries, 4)
    return _run(guesser, pick_victim(scene), count, dice.spread(3, 200) / guesser.tries, fewest_workers=4)


def guess_in_one_connection(services: tuple[str, ...], longest_pause: float, scene: Scene) -> Attack:
    dice = scene.dice
    guesser, victim = Guesser(scene, dice.choice(services)), pick_victim(scene)
    guesser.tries = dice.count(20, 400)
    if services == _HTTPS:
        guesser.tries, guesser.delay = dice.count(100, 1000), dice.spread(0.002, 0.05)
    seconds = guesser.session(victim, 0, pause=dice.spread(0.001, longest_pause))
    return _attack(
        guesser, victim, f"{guesser.tries} {guesser.service} tries in one connection over {seconds:.3g} s"
    )


def share(services: tuple[str, ...], together: bool, scene: Scene) -> Attack:
    """Many sources with one to three guesses each."""
    dice, guesser, victim = scene.dice, _guesser(scene, scene.dice.choice(services)), pick_victim(scene)
    sources, rate = scene.crowd(dice.count(10, 200), together), dice.spread(1 / 60, 20)
    each = max(dice.choice((1, 1, 2, 3)), -(-25 // len(sources)))
    guesser.tries = min(each, guesser.tries) if dice.chance(0.3) else 1
    turns = sources * (each // guesser.tries)
    for time, source in zip(dice.paced(len(turns), rate), turns, strict=True):
        guesser.host = source
        guesser.session(victim, time)
    words = f"{len(turns)} {guesser.service} sessions from {len(sources)} sources at {rate:.3g}/s"
    return _attack(guesser, victim, words)._replace(attacker=None)


def spray(slow: bool, scene: Scene) -> Attack:
    """A few passwords on each of many hosts."""
    dice = scene.dice
    guesser = _guesser(
        scene,
        dice.choice(
            ("ssh", "ssh", "ssh", "telnet", "ftp", "rdp", "http-basic", "http-ntlm", "mysql", "snmp")
        ),
    )
    count, rate = dice.slow_pace() if slow else (dice.count(30, 200), dice.spread(0.3, 50))
    rounds = dice.randint(2, 3) if guesser.service == "snmp" else dice.randint(1, 3)
    addresses, guesser.tries = scene.subnet(count // rounds), 1 if slow else guesser.tries
    hosts = [scene.host_at(address) for address in addresses]
    for time, victim in zip(dice.paced(count, rate), itertools.cycle(hosts)):
        guesser.session(victim, time)
    words = f"{count} {guesser.service} sessions on {len(hosts)} hosts at {rate:.3g}/s"
    return _attack(guesser, hosts[0], words)._replace(network=covering(addresses))


def spray_users(slow: bool, scene: Scene) -> Attack:
    """One likely password for each of many user names."""
    dice = scene.dice
    guesser = _guesser(
        scene, dice.choice(("kerberos", "kerberos", "http-ntlm", *(name for name in _ANY if name != "redis")))
    )
    guesser.password, guesser.tries = f"{dice.word().title()}2024!", 1
    if isinstance(guesser.login, Kerberos):
        guesser.login.unknown_share = dice.choice((0, 0.3, 0.9))
    attack = _run(guesser, pick_victim(scene), *(dice.slow_pace() if slow else _pace(scene)))
    return attack._replace(parameters=f"{attack.parameters}, a new user name each time")


VARIANTS: dict[str, Variant] = {
    **{
        f"r2l-{service}": partial(guess, service)
        for service in (*LOGINS, *DATAGRAM_LOGINS)
        if service not in _HTTPS
    },
    "r2l-https": guess_over_https,
    "r2l-one-connection": partial(guess_in_one_connection, _LONG_LIVED, 2),
    "r2l-https-one-connection": partial(guess_in_one_connection, _HTTPS, 0.1),
    "r2l-succeeds": guess_until_right,
    "r2l-odd-port": guess_on_odd_port,
    "r2l-slow-ssh": partial(guess_slowly, ("ssh",)),
    "r2l-slow-text": partial(guess_slowly, _TEXT),
    "r2l-slow-database": partial(guess_slowly, _DATABASES),
    "r2l-slow-web": partial(guess_slowly, _WEB),
    "r2l-slow-other": partial(guess_slowly, ("rdp", *DATAGRAM_LOGINS)),
    "r2l-shared-ssh-subnet": partial(share, ("ssh",), True),
    "r2l-shared-ssh-scattered": partial(share, ("ssh",), False),
    "r2l-shared-subnet": partial(share, _ANY[3:], True),
    "r2l-shared-scattered": partial(share, _ANY[3:], False),
    "r2l-spray": partial(spray, False),
    "r2l-spray-slow": partial(spray, True),
    "r2l-spray-users": partial(spray_users, False),
    "r2l-spray-users-slow": partial(spray_users, True),
}
