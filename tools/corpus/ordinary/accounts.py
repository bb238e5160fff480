"""People and scripts that log in, not always at the first try."""

from functools import partial

from tools.corpus.traffic.datagram_logins import DATAGRAM_LOGINS, Channel
from tools.corpus.traffic.logins import LOGINS, USERS, password_of, sign_in, sign_in_after_typos
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.shells import BUILD_STEPS, CARRIERS, ROOT_STEPS, Terminal
from tools.corpus.traffic.ssh import Ssh
from tools.corpus.traffic.tcp import Connection
from tools.corpus.traffic.web_logins import Basic


def mistyped_passwords(scene: Scene) -> None:
    dice, server = scene.dice, scene.local()
    for time in dice.arrivals(dice.count(10, 30), dice.spread(0.02, 0.3)):
        login, typos = (
            LOGINS[dice.choice((*LOGINS, "ssh", "ssh", "ftp"))](dice),
            dice.choice((1, 1, 1, 2, 2, 3, 4)),
        )
        gives_up = dice.chance(0.2)
        sign_in_after_typos(scene, scene.anywhere(), server, login, time, typos, dice.choice(USERS), gives_up)


def office_typos(services: tuple[str, ...], scene: Scene) -> None:
    """A working day's logins from behind one address, or from one subnet. Whoever mistypes tries again."""
    dice, server, login = scene.dice, scene.anywhere(), LOGINS[scene.dice.choice(services)](scene.dice)
    users, typo_share = [dice.word(4, 9) for _ in range(dice.count(8, 80))], dice.uniform(0.05, 0.35)
    desks = scene.crowd(len(users), together=True) if dice.chance(0.25) else [scene.anywhere()] * len(users)
    for _ in range(dice.count(50, 200)):
        time = abs(dice.gauss(0, 900)) if dice.chance(0.4) else dice.uniform(0, 9 * 3600)  # the morning rush
        typos, person = dice.choice((1, 1, 1, 2, 3)) * dice.chance(typo_share), dice.randrange(len(users))
        sign_in_after_typos(scene, desks[person], server, login, time, typos, users[person])


def key_scan(scene: Scene) -> None:
    """ssh-keyscan: a connection for each type of host key, and no login."""
    dice, client, ssh = scene.dice, scene.anywhere(), Ssh(scene.dice)
    servers, types = [scene.local() for _ in range(dice.count(1, 12))], dice.randint(3, 6)
    for start in dice.arrivals(dice.count(2, 40 / len(servers)), dice.spread(0.002, 0.5)):
        for index, server in enumerate(servers * types):
            connection = Connection(scene, client, server, ssh.port, start + index * 0.002).open()
            ssh.exchange_keys(connection)
            connection.close()


def fleet_by_key(scene: Scene) -> None:
    """A configuration run logs in to every host a few times."""
    dice, manager, ssh = scene.dice, scene.local(), Ssh(scene.dice)
    hosts = [(scene.host_at(address), dice.chance(0.04)) for address in scene.subnet(dice.count(10, 80))]
    turns, refused = hosts * dice.count(1, 160 / len(hosts)), dice.choice((0, 0, 1, 2))
    for time, (host, down) in zip(dice.paced(len(turns), dice.spread(0.1, 30)), turns, strict=True):
        connection = Connection(scene, manager, host, ssh.port, time)
        if down:
            connection.knock(3)
        else:
            _run_command(connection.open(), ssh, refused)


def _run_command(connection: Connection, ssh: Ssh, refused_keys: int) -> None:
    ssh.greet(connection)
    ssh.offer_keys(connection, refused_keys)
    ssh.work(connection)
    ssh.leave(connection)
    connection.close()


def challenged_clients(service: str, scene: Scene) -> None:
    """Phones that register and desktops that fetch tickets: each is challenged first, and then let in."""
    dice, server, gateway = scene.dice, scene.local(), scene.anywhere()
    count, interval, shared = dice.count(3, 100), dice.spread(30, 3600), dice.chance(0.4)
    typo_share, port = 0.05 * (service == "kerberos"), DATAGRAM_LOGINS[service](dice).port
    for _ in range(count):
        client, user, login = (
            gateway if shared else scene.local(),
            dice.word(),
            DATAGRAM_LOGINS[service](dice),
        )
        login.port, source_port = port, next(client.ports) if service == "sip" else None
        for time in dice.ticks(interval, interval * max(200 // count, 3)):
            if dice.chance(typo_share):
                login.attempt(Channel(scene, client, server, time - 6, source_port), user, dice.word(), False)
            login.attempt(Channel(scene, client, server, time, source_port), user, password_of(user), True)


def scripted_ssh(scene: Scene) -> None:
    """Deployment tools, git and cron: many short logins by key."""
    dice, client, ssh = scene.dice, scene.anywhere(), Ssh(scene.dice)
    servers, refused = [scene.local() for _ in range(dice.count(1, 10))], dice.choice((0, 0, 0, 1, 2))
    for time in dice.paced(dice.count(20, 150), dice.spread(0.2, 20)):
        _run_command(Connection(scene, client, dice.choice(servers), ssh.port, time).open(), ssh, refused)


def repeated_logins(services: tuple[str, ...], scene: Scene) -> None:
    """Scripts that log in again and again with the right password."""
    dice = scene.dice
    _poll(scene, dice.choice(services), 1, dice.spread(0.1, 10))


def mail_polling(scene: Scene) -> None:
    """Mail programs, sometimes many behind one address."""
    dice = scene.dice
    service = dice.choice(("imaps", "imaps", "pop3s", "smtps", "imap", "pop3", "smtp"))
    _poll(scene, service, dice.count(1, 20), dice.spread(0.1, 5))


def _poll(scene: Scene, service: str, sources: int, rate: float) -> None:
    dice, server, login = scene.dice, scene.anywhere(), LOGINS[service](scene.dice)
    clients, users = [scene.local() for _ in range(sources)], dice.sample(USERS, dice.count(1, len(USERS)))
    for time in dice.arrivals(dice.count(30, 150), rate):
        connection = Connection(scene, dice.choice(clients), server, login.port, time).open()
        user = dice.choice(users)
        sign_in(connection, login, user, dice.count(1, 4), password_of(user))


def http_challenges(scene: Scene) -> None:
    """Clients that send their password only after a 401, on every request."""
    dice, client, server = scene.dice, scene.anywhere(), scene.local()
    login, reconnects = Basic(dice), dice.chance(0.4)
    for time in dice.arrivals(dice.count(20, 200), dice.spread(0.2, 20)):
        connection = Connection(scene, client, server, login.port, time).open()
        login.challenge(connection)
        if reconnects:
            connection.close()
            connection = Connection(scene, client, server, login.port, connection.time).open()
        login.attempt(connection, "sync", "correct-horse", True, 0.005)
        connection.end()


def _administer(terminal: Terminal) -> None:
    dice = terminal.dice
    command = dice.choice(
        ("su", "su -", "su root", "sudo -i", "sudo -s", "sudo su -", "/bin/su -", "sudo bash")
    )
    terminal.type(command)
    if "sudo" not in command or dice.chance(0.6):
        terminal.give_password("[sudo] password for {user}: " if "sudo" in command else "Password: ")
    terminal.root = dice.chance(0.85)
    terminal.finish("" if terminal.root else "su: Authentication failure")
    if terminal.root:
        terminal.run_some(1, 8, ROOT_STEPS)
        terminal.root = False
        terminal.run(("exit", "logout"))


def shell_sessions(scene: Scene) -> None:
    """Users, programmers and administrators."""
    dice, server = scene.dice, scene.local()
    for time in dice.arrivals(dice.randint(5, 10), 0.05):
        user = dice.choice(("root", "alice", "bob", "guest", "mchen"))
        # With no login to show for it, a root shell on a bare port is a back door.
        carrier = dice.choice(("telnet", "rlogin") if user == "root" else CARRIERS)
        terminal = Terminal(scene, scene.anywhere(), server, time, carrier, user)
        if terminal.root:
            terminal.run_some(2, 8, ROOT_STEPS + BUILD_STEPS)
        else:
            terminal.run_some(0, 6)
            terminal.run_some(0, 6 * dice.chance(0.5), BUILD_STEPS)
            if dice.chance(0.5):
                _administer(terminal)
        terminal.log_out()


VARIANTS = {
    "normal-mistyped-password": mistyped_passwords,
    "normal-scripted-ssh": scripted_ssh,
    "normal-repeated-logins": partial(
        repeated_logins, ("ftp", "ssh", "telnet", "ldap", "postgresql", "redis")
    ),
    "normal-repeated-web-logins": partial(
        repeated_logins, ("http-basic", "http-form", "http-ntlm", "xml-rpc", "https-form")
    ),
    "normal-office-typos": partial(office_typos, ("ssh", "ssh", "imap", "imaps", "ldap")),
    "normal-office-web-typos": partial(
        office_typos, ("http-form", "http-form-200", "http-ntlm", "http-basic")
    ),
    "normal-key-scan": key_scan,
    "normal-fleet-by-key": fleet_by_key,
    "normal-sip-phones": partial(challenged_clients, "sip"),
    "normal-kerberos": partial(challenged_clients, "kerberos"),
    "normal-mail-polling": mail_polling,
    "normal-http-challenge": http_challenges,
    "normal-shell": shell_sessions,
}
