"""A web site and its visitors."""

from tools.corpus.traffic import web
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.tcp import Connection


class Site:
    def __init__(self, scene: Scene, server: Host, port: int) -> None:
        self.scene, self.server, self.port = scene, server, port
        self.encrypted, self._tls = port in web.TLS_PORTS, web.Tls(scene.dice, largest_certificate=1300)
        self._regulars = [scene.remote() for _ in range(scene.dice.count(3, 100))]
        self._new_share = scene.dice.uniform(0.05, 0.8)

    def connect(self, client: Host, time: float) -> Connection:
        connection = Connection(self.scene, client, self.server, self.port, time).open()
        return self._tls.shake(connection) if self.encrypted else connection

    def get(self, connection: Connection, path: str | None = None, status: str = "200 OK") -> Connection:
        dice = self.scene.dice
        request, response = web.request(dice, path), web.response(status, dice.count(60, 1400))
        return web.exchange(connection, request, response, dice.spread(0.0005, 0.05), self.encrypted)

    def visitors(self, start: float, end: float, rate: float) -> None:
        dice = self.scene.dice
        for time in dice.arrivals(round((end - start) * rate), rate, start):
            client = self.scene.remote() if dice.chance(self._new_share) else dice.choice(self._regulars)
            self.get(self.connect(client, time)).end()

    def routine(self) -> tuple[float, float]:
        """Minutes of light use that end at time 0. Returns their length, and the visits in a second."""
        seconds = self.scene.dice.spread(180, 1200)
        rate = self.scene.dice.count(60, 700) / seconds
        self.visitors(-seconds, 0, rate)
        return seconds, rate
