"""A small office's captures, in which one host has a habit that only this site has an opinion about."""

from ipaddress import ip_address
from typing import NamedTuple

from tools.corpus.traffic import datagrams, everyday, web, wire
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.tcp import Connection
from tools.corpus.traffic.web_logins import Form


def small_uploads(scene, host, times):
    server = scene.remote()
    for time in times(2):
        upload = scene.dice.randbytes(scene.dice.randrange(300, 900))
        Connection(scene, host, server, 8443, time).open().ask(upload).answer(b"done", 0.01).close()


def long_names(scene, host, times):
    resolver = scene.local()
    for time in times(1):
        query = datagrams.dns_query(scene.dice, f"{scene.dice.word(48, 60)}.example.org")
        request = wire.udp(time, (host.address, next(host.ports)), (resolver.address, 53), query)
        datagrams.reply(
            scene, resolver, datagrams.send(scene, request), datagrams.dns_answer(scene.dice, query, 1)
        )


def large_pings(scene, host, times):
    server = scene.remote()
    for number, time in enumerate(times(3)):
        size = scene.dice.randrange(900, 1200)
        datagrams.pong(
            scene, server, datagrams.ping(scene, time, host.address, server.address, number << 16, size)
        )


def beacons(scene, host, times):
    server = scene.remote()
    for time in times(30):
        request = web.request(scene.dice, "/status", agent="Mozilla/4.0")
        Connection(scene, host, server, 80, time).open().ask(request).answer(
            web.response("200 OK", 0)
        ).close()


def bulk_uploads(scene, host, times):
    server = scene.remote()
    for time in times(10):
        upload = bytes(scene.dice.randrange(60_000, 120_000))
        Connection(scene, host, server, 443, time).open().ask(upload).answer(bytes(200)).close()


def unasked_answers(scene, host, times):
    """A scan with SYN-ACKs, whose records have the scanner as their responder."""
    target = scene.local()
    for port, time in enumerate(times(0.01), start=1):
        scene.add(wire.tcp(time + 150, (host.address, 80), (target.address, port), wire.SYN | wire.ACK, 1, 1))


def inventory(scene, host, times):
    """Tries a database's port on every address in turn, and finds few."""
    times = times(0.2)
    for index, (address, time) in enumerate(zip(scene.subnet(len(times)), times, strict=True)):
        connection = Connection(scene, host, scene.host_at(address), 5432, time)
        connection.refused() if index % 5 else connection.open().close()


def scripted_logins(scene, host, times):
    """A test suite that checks that a form refuses wrong passwords."""
    _form_logins(scene, host, times(1), Form(Dice("staging"), status="200 OK"))


def form_guessing(scene, host, times):
    _form_logins(scene, host, times(1), Form(scene.dice))


def _form_logins(scene, host, times, form):
    server = scene.local()
    for time in times:
        connection = Connection(scene, host, server, form.port, time).open()
        form.greet(connection)
        form.attempt(connection, "admin", scene.dice.word(6, 12), False, 0.01)
        connection.close()


class SiteCapture(NamedTuple):
    path: object
    host: str

    def labelled(self, kind):
        """The flags for this capture, with the host's connections as `kind`."""
        labels = self.path.with_suffix(".csv")
        labels.write_text(f"class,src_ip\nnormal,\n{kind},{self.host}\n")
        return "--pcap", self.path, "--labels", labels


def site_capture(folder, habit, day, connections=150, pace=1.0):
    """Each day has other hosts, and other ordinary traffic."""
    scene = Scene(f"site/{habit.__name__}/{day}", version=4)
    host = scene.local()
    host.unix = True
    habit(scene, host, lambda gap: [(n + scene.dice.random() / 3) * gap / pace for n in range(connections)])
    everyday.office(scene, [scene.local() for _ in range(8)], 0, 300, actions=150)
    path = folder / f"{habit.__name__}-{day}.pcap"
    wire.write_pcap(path, wire.in_order(scene.packets), 1_700_000_000)
    return SiteCapture(path, str(ip_address(host.address)))
