"""Desktops, gateways and peers."""

from tools.corpus.traffic import datagrams, everyday, web, wire
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.tcp import Connection

_PING = 0
_STUN_BINDING, _STUN_SUCCESS, _STUN_COOKIE = b"\0\1\0\x50", b"\1\1\0\x2c", b"\x21\x12\xa4\x42"


def office(scene: Scene) -> None:
    dice = scene.dice
    everyday.office(scene, [scene.local() for _ in range(dice.count(2, 30))], 0, dice.spread(30, 300), 200)


def intranet(scene: Scene) -> None:
    """Workstations that each use many services of a few servers in one subnet."""
    dice, seconds = scene.dice, scene.dice.spread(10, 90)
    servers = [scene.host_at(address) for address in scene.subnet(dice.randint(2, 6))]
    ports = (80, 80, 443, 443, 8080, 22, 21, 25, 143, 53, 53, 123, 389, 6379, 113, _PING, _PING, _PING)
    services = [(dice.choice(servers), dice.choice(ports)) for _ in range(dice.randint(8, 22))]
    for client in [scene.local() for _ in range(dice.count(2, 10))]:
        for _ in range(dice.count(15, 120)):
            _use_intranet(scene, client, *dice.choice(services), dice.uniform(0, seconds))


def _use_intranet(scene: Scene, client: Host, server: Host, port: int, time: float) -> None:
    dice = scene.dice
    if port == _PING:
        everyday.ping_a_few_times(scene, client, server, time)
    elif port == 123:
        everyday.set_clock(scene, client, server, time)
    elif port == 113:
        Connection(scene, client, server, port, time).refused()
    elif port in (389, 6379):
        connection = Connection(scene, client, server, port, time).open()
        connection.ask(dice.blob(8, 90)).answer(dice.blob(5, 400)).end()
    else:
        everyday.visit(scene, client, server, port, time)


def _load_page(scene: Scene, client: Host, resolver: Host, sites: list[Host], time: float) -> None:
    dice = scene.dice
    for site in dice.sample(sites, min(dice.count(1, 20), len(sites))):
        time += dice.spread(0.005, 0.3)
        for _ in range(dice.randint(1, 3)):
            datagrams.look_up(scene, client, resolver, time)
        port, blocked = dice.choice((443, 443, 443, 80)), dice.chance(0.04)
        for index in range(dice.choice((1, 1, 2, 2, 6))):
            connection = Connection(scene, client, site, port, time + 0.03 + index * 0.001)
            if blocked:
                connection.knock(4)
                continue
            connection.open()
            if index == 0 or dice.chance(0.5):
                web.fetch(connection, dice.count(1, 3))
            elif port == 443:  # opened in case it is needed
                web.Tls(dice).shake(connection)
            connection.wait(dice.spread(3, 90)).end()


def _browse(scene: Scene, pages: int, rate: float, sites: int) -> None:
    client, resolver = scene.local(), scene.anywhere()
    servers = [scene.remote() for _ in range(sites)]
    for time in scene.dice.arrivals(pages, rate):
        _load_page(scene, client, resolver, servers, time)


def browser(scene: Scene) -> None:
    _browse(scene, scene.dice.count(4, 20), scene.dice.spread(0.05, 0.5), scene.dice.count(5, 100))


def nat_gateway(scene: Scene) -> None:
    """Many people's browsing, from one address."""
    _browse(scene, scene.dice.count(20, 50), scene.dice.spread(0.5, 30), scene.dice.count(60, 1000))


def peer_to_peer(scene: Scene) -> None:
    """A file-sharing client. Often most of the peers that it hears of are gone."""
    dice, client = scene.dice, scene.local()
    own, dead_share, udp_share = (
        (client.address, dice.randrange(6881, 60000)),
        dice.uniform(0.3, 0.85),
        dice.random(),
    )
    usual_share = dice.spread(0.02, 1)
    for time in dice.arrivals(dice.count(100, 900), dice.spread(1, 60)):
        peer, dead = scene.remote(), dice.chance(dead_share)
        port = dice.choice((6881, 6881, 51413)) if dice.chance(usual_share) else dice.randrange(1025, 65536)
        connection = Connection(scene, client, peer, port, time)
        if dice.chance(udp_share):
            query = datagrams.send(
                scene, wire.udp(time, own, (peer.address, port), b"d1:ad2:id20:" + dice.blob(55, 100))
            )
            if not dead:
                datagrams.reply(scene, peer, query, b"d1:rd2:id20:" + dice.blob(40, 320))
            elif dice.chance(0.15):
                Target(scene, peer).react(query, Port.CLOSED)
        elif not dead:
            hellos = (b"\x13BitTorrent protocol" + dice.randbytes(48) for _ in range(2))
            connection.open().ask(next(hellos)).answer(next(hellos) * dice.chance(0.8))
            connection.answer(dice.blob(1, 20_000) * dice.chance(0.4), 0.5).end()
        elif dice.chance(0.25):
            connection.refused()
        else:
            connection.knock(3)


def supernodes(scene: Scene) -> None:
    """A voice client that tries relays on assorted ports, most of them in a few of a provider's subnets."""
    dice, client = scene.dice, scene.local()
    own, dead_share = (client.address, next(client.ports)), dice.uniform(0.3, 0.85)
    subnets = [scene.subnet(dice.count(2, 40)) for _ in range(dice.count(9, 40))]
    ports = [443, 80, *dice.sample(range(1025, 65536), dice.count(10, 60))]
    for time in dice.arrivals(dice.count(100, 500), dice.spread(2, 30)):
        subnet = subnets[dice.count(1, len(subnets)) - 1]
        relay, port = scene.host_at(dice.choice(subnet), dice.spread(0.01, 0.2)), dice.choice(ports)
        if dice.chance(0.75):
            hello = datagrams.send(scene, wire.udp(time, own, (relay.address, port), dice.blob(16, 250)))
            if not dice.chance(dead_share):
                datagrams.reply(scene, relay, hello, dice.blob(10, 400))
        else:
            connection = Connection(scene, client, relay, port, time).open().ask(dice.blob(20, 200))
            connection.answer(dice.blob(20, 400) * dice.chance(0.7)).wait(dice.spread(0.1, 10)).end()


def ice(scene: Scene) -> None:
    """WebRTC calls: each tries every pair of candidate addresses, and uses one."""
    dice, client = scene.dice, scene.local()
    for start in dice.arrivals(dice.count(1, 6), 0.1):
        sockets = [(client.address, next(client.ports)) for _ in range(dice.randint(1, 3))]
        peers = [scene.anywhere() for _ in range(dice.randint(1, 4))]
        candidates = [
            (peer, dice.randrange(10000, 65536)) for peer in peers for _ in range(dice.randint(1, 3))
        ]
        pairs = [(socket, *candidate) for socket in sockets for candidate in candidates]
        for index, (socket, peer, port) in enumerate(pairs):
            works = index == 0 or dice.chance(0.2)
            for retry in range(1 if works else dice.randint(3, 7)):
                time, binding = (
                    start + index * 0.05 + 0.1 * 2**retry,
                    _STUN_BINDING + _STUN_COOKIE + dice.randbytes(92),
                )
                check = datagrams.send(scene, wire.udp(time, socket, (peer.address, port), binding))
                if works:
                    datagrams.reply(scene, peer, check, _STUN_SUCCESS + _STUN_COOKIE + dice.randbytes(56))
        socket, peer, port = pairs[0]
        for time in dice.ticks(0.02, dice.spread(2, 8)):
            media = wire.udp(
                start + 1 + time, socket, (peer.address, port), b"\x80\x6f" + dice.blob(60, 1100)
            )
            datagrams.reply(scene, peer, datagrams.send(scene, media), b"\x80\x6f" + dice.blob(60, 1100))


def passive_ftp(scene: Scene) -> None:
    """A folder of files, each fetched from another port of the server."""
    dice, client, server = scene.dice, scene.local(), scene.anywhere()
    control = Connection(scene, client, server, 21, 0).open().answer(b"220 Ready.\r\n")
    control.ask(b"USER %s\r\n" % dice.choice((b"anonymous", b"mirror"))).answer(b"331 Password?\r\n")
    control.ask(b"PASS someone@example.net\r\n").answer(b"230 Login successful.\r\n")
    uploads, pause = dice.chance(0.3), dice.spread(0.001, 0.5)
    for _ in range(dice.count(20, 250)):
        port = dice.randrange(30000, 60000)
        control.wait(pause).ask(b"EPSV\r\n").answer(b"229 Entering Extended Passive Mode (|||%d|)\r\n" % port)
        data = Connection(scene, client, server, port, control.time).open()
        control.ask(f"{'STOR' if uploads else 'RETR'} {dice.word()}\r\n".encode()).answer(b"150 Opening.\r\n")
        data.send(data.client if uploads else data.server, dice.blob(50, 15_000)).close(by_server=not uploads)
        control.answer(b"226 Transfer complete.\r\n", max(data.time - control.time, 0))
    control.ask(b"QUIT\r\n").answer(b"221 Goodbye.\r\n").close()


def backup(scene: Scene) -> None:
    dice, client, server = scene.dice, scene.local(), scene.anywhere()
    port, streams = dice.choice((873, 445, 2049, 9103, 443, 5201)), dice.count(1, 8)
    for _ in range(streams):
        connection = Connection(scene, client, server, port, dice.random()).open()
        sender = connection.client if dice.chance(0.7) else connection.server
        connection.ask(dice.blob(20, 200)).answer(dice.blob(20, 200) * dice.chance(0.7))
        for _ in range(dice.count(20, 100) // streams):
            connection.send(sender, dice.randbytes(65536)).wait(dice.spread(0.001, 0.3))
        connection.close()


def _announce(scene: Scene, host: Host, time: float) -> None:
    dice, four = scene.dice, scene.version == 4
    port, group, payload = dice.choice((
        (5353, "e00000fb" if four else "fb", datagrams.dns_query(dice)),
        (5355, "e00000fc" if four else "010003", datagrams.dns_query(dice)),
        (1900, "effffffa" if four else "0c", datagrams.SSDP_SEARCH),
        (3702, "effffffa" if four else "0c", b"<?xml".ljust(650)),
        (137, "c612ffff" if four else "01", dice.randbytes(50)),
        (17500, "ffffffff" if four else "01", dice.randbytes(140)),
    ))  # fmt: skip
    dest = bytes.fromhex(group if four else "ff02" + group.zfill(28))
    source = host.address, port if port in (5353, 137, 17500) else next(host.ports)
    for repeat in range(dice.randint(1, 4)):
        scene.add(wire.udp(time + repeat * 0.25, source, (dest, port), payload))
    for _ in range(dice.count(1, 15) if port == 1900 else 0):
        scene.add(
            wire.udp(
                time + dice.random(), (scene.local().address, 1900), source, b"HTTP/1.1 200 OK".ljust(330)
            )
        )


def lan_discovery(scene: Scene) -> None:
    dice = scene.dice
    hosts, rate = [scene.local() for _ in range(dice.count(3, 300))], dice.spread(0.5, 40)
    for time in dice.arrivals(min(int(rate * 200), 800), rate):
        _announce(scene, dice.choice(hosts), time)


def neighbour_discovery(scene: Scene) -> None:
    """An IPv6 router keeping track of its hosts."""
    dice, scene.version = scene.dice, 6
    router, hosts = scene.local(), [scene.local() for _ in range(dice.count(5, 300))]
    solicit, advertise, router_advert, listener_report = (135, 0), (136, 0), (134, 0), (143, 0)
    all_nodes, all_routers = (bytes.fromhex("ff02" + group.zfill(28)) for group in ("01", "16"))
    for time in dice.arrivals(dice.count(100, 800), dice.spread(1, 30)):
        host = dice.choice(hosts)
        asker, asked = (router, host) if dice.chance(0.6) else (host, router)
        group = bytes.fromhex("ff0200000000000000000001ff") + asked.address[-3:]
        dest, gone, body = (
            dice.choice((group, asked.address)),
            dice.chance(0.1),
            asked.address + b"\1\1" + bytes(6),
        )
        for retry in range(3 if gone else 1):
            scene.add(wire.icmp(time + retry, asker.address, dest, solicit, 0, body))
        if not gone:
            scene.add(
                wire.icmp(time + scene.lag(asked), asked.address, asker.address, advertise, 3 << 29, body)
            )
        if dice.chance(0.05):
            scene.add(wire.icmp(time, router.address, all_nodes, router_advert, 0x40000708, bytes(8)))
            scene.add(wire.icmp(time, host.address, all_routers, listener_report, 1, b"\4\0\0\0" + group))


VARIANTS = {
    "normal-office": office,
    "normal-intranet": intranet,
    "normal-browser": browser,
    "normal-nat": nat_gateway,
    "normal-p2p": peer_to_peer,
    "normal-supernodes": supernodes,
    "normal-ice": ice,
    "normal-passive-ftp": passive_ftp,
    "normal-backup": backup,
    "normal-lan-discovery": lan_discovery,
    "normal-neighbour-discovery": neighbour_discovery,
}
