"""People and scripts that log in, not always at the first try."""

from tools.corpus.traffic.logins import LOGINS, USERS, Login, WebLogin, sign_in
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.shells import BUILD_STEPS, CARRIERS, ROOT_STEPS, Terminal
from tools.corpus.traffic.ssh import Ssh
from tools.corpus.traffic.tcp import Connection


def _fumble(scene: Scene, client: Host, server: Host, login: Login, time: float) -> None:
    dice = scene.dice
    answers = [False] * dice.choice((1, 1, 1, 2, 2, 3, 4)) + [True] * dice.chance(0.8)
    tries, user = min(dice.choice((1, 3)), login.most_tries), dice.choice(USERS)
    delay = dice.choice((0.01, dice.uniform(1, 4)))
    for first in range(0, len(answers), tries):
        connection = Connection(scene, client, server, login.port, time).open()
        login.greet(connection)
        for right in answers[first : first + tries]:
            connection.wait(dice.spread(1, 8) * (tries > 1))
            login.attempt(connection, user, dice.word(6, 12), right, 0.01 if right else delay)
        for _ in range(dice.count(1, 6) if right else 0):
            login.work(connection.wait(dice.spread(0.01, 5)))
        connection.end()
        time = connection.time + dice.spread(1, 15)


def mistyped_passwords(scene: Scene) -> None:
    dice, server = scene.dice, scene.local()
    for time in dice.arrivals(dice.count(10, 30), dice.spread(0.02, 0.3)):
        login = LOGINS[dice.choice((*LOGINS, "ssh", "ssh", "ftp"))](dice)
        _fumble(scene, scene.anywhere(), server, login, time)


def scripted_ssh(scene: Scene) -> None:
    """Deployment tools, git and cron: many short logins by key."""
    dice, client, ssh = scene.dice, scene.anywhere(), Ssh(scene.dice)
    servers, refused = [scene.local() for _ in range(dice.count(1, 10))], dice.choice((0, 0, 0, 1, 2))
    for time in dice.paced(dice.count(20, 150), dice.spread(0.2, 20)):
        connection = Connection(scene, client, dice.choice(servers), ssh.port, time).open()
        ssh.greet(connection)
        ssh.offer_keys(connection, refused)
        ssh.work(connection)
        ssh.leave(connection)
        connection.close()


def repeated_logins(scene: Scene) -> None:
    """Scripts that log in again and again with the right password."""
    dice = scene.dice
    _poll(scene, dice.choice(("ftp", "ssh", "telnet", "http-basic", "http-form")), 1, dice.spread(0.1, 10))


def mail_polling(scene: Scene) -> None:
    """Mail programs, sometimes many behind one address."""
    dice = scene.dice
    service = dice.choice(("imaps", "imaps", "pop3s", "smtps", "imap", "pop3", "smtp"))
    _poll(scene, service, dice.count(1, 20), dice.spread(0.1, 5))


def _poll(scene: Scene, service: str, sources: int, rate: float) -> None:
    dice, server, login = scene.dice, scene.anywhere(), LOGINS[service](scene.dice)
    clients = [scene.local() for _ in range(sources)]
    for time in dice.arrivals(dice.count(30, 150), rate):
        connection = Connection(scene, dice.choice(clients), server, login.port, time).open()
        sign_in(connection, login, dice.choice(USERS), dice.count(1, 4))


def http_challenges(scene: Scene) -> None:
    """Clients that send their password only after a 401, on every request."""
    dice, client, server = scene.dice, scene.anywhere(), scene.local()
    login, reconnects = WebLogin(dice, form=False), dice.chance(0.4)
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
    "normal-repeated-logins": repeated_logins,
    "normal-mail-polling": mail_polling,
    "normal-http-challenge": http_challenges,
    "normal-shell": shell_sessions,
}
