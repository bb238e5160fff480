"""Password guessing."""

import heapq
from functools import partial

from tools.corpus.attacks.attack import Attack, Variant, pick_attacker, pick_victim
from tools.corpus.traffic.logins import LOGINS, USERS, Login
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.tcp import Connection

_LONG_LIVED = ("ftp", "telnet", "pop3", "imap", "smtp", "http-basic", "http-form", "ssh", "imaps")


class Guesser:
    """A tool with its habits, and the server's delay after a wrong password."""

    def __init__(self, scene: Scene, service: str) -> None:
        dice = scene.dice
        self.scene, self.host = scene, pick_attacker(scene)
        self.login: Login = LOGINS[service](dice)
        self.port = 2222 if service == "ssh" and dice.chance(0.15) else self.login.port
        self.tries = min(dice.choice((1, 1, 1, 2, 3, 3, 4, 6)), self.login.most_tries)
        delayed = dice.chance(0.1 if service.startswith("http") else 0.5)
        self.delay = dice.uniform(1, 4) if delayed else dice.spread(0.0005, 0.1)
        self._users = dice.sample(USERS, dice.choice((1, 1, len(USERS))))
        self._ending = dice.choice(("polite", "close", "close", "reset", "server"))

    def session(self, victim: Host, time: float, pause: float = 0.0) -> float:
        """One connection of wrong passwords. Returns when it ended."""
        dice = self.scene.dice
        connection = Connection(self.scene, self.host, victim, self.port, time).open()
        self.login.greet(connection)
        user = dice.choice(self._users)
        for _ in range(self.tries):
            self.login.attempt(connection, user, dice.word(4, 12), False, self.delay * dice.uniform(0.8, 1.2))
            connection.wait(pause)
        if self._ending == "polite":
            self.login.leave(connection)
        if self._ending == "reset":
            connection.reset()
        else:
            connection.close(by_server=self._ending == "server")
        return connection.time


def guess(service: str, scene: Scene, pace: tuple[int, float] | None = None) -> Attack:
    """Workers that each start a connection when their last has ended, and no sooner than the rate allows."""
    dice, guesser, victim = scene.dice, Guesser(scene, service), pick_victim(scene)
    rate = dice.spread(1 / 3.3, 3) if dice.chance(0.45) else dice.spread(3, 500)
    count, rate = pace or (dice.count(25, 1500 if dice.chance(0.1) else 200), rate)
    # Enough workers for one connection every 3 s, whatever the server's delay.
    workers = min(max(dice.count(1, 16), int(guesser.tries * guesser.delay / 3) + 1), 16)
    free_at = [0.0] * workers
    for time in dice.paced(count, rate):
        heapq.heapreplace(free_at, guesser.session(victim, max(time, free_at[0])))
    words = f"{count} {service} connections at {count / max(free_at):.3g}/s, {guesser.tries} tries each"
    return Attack(
        guesser.host, victim, f"{words}, {workers} at once, {guesser.delay:.2g} s delay", guesser.port
    )


def guess_in_one_connection(scene: Scene) -> Attack:
    dice = scene.dice
    service = dice.choice(_LONG_LIVED)
    guesser, victim = Guesser(scene, service), pick_victim(scene)
    guesser.tries = dice.count(20, 400)
    seconds = guesser.session(victim, 0, pause=dice.spread(0.001, 2))
    words = f"{guesser.tries} {service} tries in one connection over {seconds:.3g} s"
    return Attack(guesser.host, victim, words, guesser.port)


def spray(scene: Scene) -> Attack:
    """A few passwords on each of many hosts."""
    dice = scene.dice
    service = dice.choice(("ssh", "ssh", "telnet", "ftp", "rdp", "http-basic", "mysql"))
    guesser, rate = Guesser(scene, service), dice.spread(0.3, 50)
    hosts = [scene.host_at(address) for address in scene.subnet(dice.count(10, 100))]
    victims = hosts * dice.randint(3 if len(hosts) < 25 else 1, 3)
    for time, victim in zip(dice.paced(len(victims), rate), victims, strict=True):
        guesser.session(victim, time)
    return Attack(
        guesser.host, None, f"{len(victims)} {service} connections to {len(hosts)} hosts at {rate:.3g}/s"
    )


VARIANTS: dict[str, Variant] = {
    **{f"r2l-{service}": partial(guess, service) for service in LOGINS},
    "r2l-one-connection": guess_in_one_connection,
    "r2l-spray": spray,
}
