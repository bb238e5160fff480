"""Cleartext terminal sessions: what is typed, and what the screen shows."""

from tools.corpus.traffic.dialogues import TELNET_AGREEMENT, TELNET_OPTIONS
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.tcp import Connection

Step = tuple[str, str]
"""A command and its output. `{user}` and `{name}` stand for the account and for a file's name."""

CARRIERS = ("telnet", "rlogin", "bare")
_PROMPTS = (
    ("{user}@build:~$ ", "root@build:~# "),
    ("[{user}@db1 ~]$ ", "[root@db1 ~]# "),
    ("$ ", "# "),
    ("bash-4.2$ ", "bash-4.2# "),
    ("orion% ", "orion# "),
)
_USER_STEPS = (
    ("ls", "Mail  notes.txt  src  {name}"),
    ("ls -l /tmp", "total 4\n-rw-r--r-- 1 {user} users 812 Mar  4 09:12 {name}"),
    ("pwd", "/home/{user}"),
    ("id", "uid=1004({user}) gid=100(users) groups=100(users)"),
    ("whoami", "{user}"),
    ("uname -a", "Linux build 4.19.0-6-amd64 #1 SMP x86_64 GNU/Linux"),
    ("w", " 09:14:02 up 41 days,  2 users,  load average: 0.08\n{user}  pts/0  09:12  0.00s w"),
    ("ps aux | head -3", "USER PID COMMAND\nroot   1 /sbin/init\nroot 412 /usr/sbin/inetd"),
    ("cd /tmp", ""),
    ("cat notes.txt", "ring the supplier\nrenew the certificate"),
    ("mkdir {name}", ""),
    ("cp notes.txt {name}.bak", ""),
    ("cat missing", "cat: missing: No such file or directory"),
    ("grep {user} /etc/passwd", "{user}:x:1004:100::/home/{user}:/bin/sh"),
    ("df -h", "Filesystem Size Used Avail\n/dev/sda1   40G  12G   26G"),
)
BUILD_STEPS = (
    ("vi {name}.c", '"{name}.c" 84 lines, 2011 characters'),
    ("gcc -o {name} {name}.c", ""),
    ("make", "cc -O2 -c {name}.c\ncc -o {name} {name}.o"),
    ("chmod +x {name}", ""),
    ("./{name}", "12 checks passed"),
    ("wget http://example.net/{name}.tgz", "Saving to: '{name}.tgz'"),
    ("perl {name}.pl", "done"),
    ("bash", ""),
)
ROOT_STEPS = (
    ("id", "uid=0(root) gid=0(root) groups=0(root)"),
    ("whoami", "root"),
    ("tail -1 /var/log/messages", "Mar  4 09:12:44 build cron[812]: job done"),
    ("vi /etc/hosts", '"/etc/hosts" 9 lines'),
    ("useradd {name}", ""),
    ("service cron restart", "Restarting cron: done."),
    ("chown root /usr/local/bin/{name}", ""),
    ("grep {user} /etc/shadow", "{user}:*:19786:0:99999:7:::"),
    ("ls /root", "backup  install.log"),
    ("mount", "/dev/sda1 on / type ext4 (rw)"),
)


class Terminal:
    def __init__(
        self, scene: Scene, client: Host, server: Host, time: float, carrier: str, user: str
    ) -> None:
        dice = self.dice = scene.dice
        self.root = user == "root"
        self._fields = {"user": user, "name": dice.word(2, 7)}
        self._prompts = dice.choice(_PROMPTS)
        self._by_character = carrier != "bare" and dice.chance(0.6)
        self._echoes = self._by_character or (carrier != "bare" and dice.chance(0.5))
        self._enter, self._newline = {"telnet": ("\r\n", "\r\n"), "rlogin": ("\r", "\r\n")}.get(
            carrier, ("\n", "\n")
        )
        self._pause = dice.spread(0.2, 4)
        self.port = {"telnet": 23, "rlogin": 513}.get(carrier) or dice.choice((1524, 2323, 4444, 5555))
        source_port = dice.randint(900, 1023) if carrier == "rlogin" else None
        self._connection = Connection(scene, client, server, self.port, time, source_port).open()
        self._log_in(carrier, user)

    def _log_in(self, carrier: str, user: str) -> None:
        if carrier == "telnet":
            self._connection.answer(TELNET_OPTIONS).ask(TELNET_AGREEMENT)
            self.show("\nbuild login: ")
            self.type(user)
        elif carrier == "rlogin":
            self._connection.ask(f"\0{user}\0{user}\0xterm/38400\0".encode()).answer(b"\0")
        if carrier == "telnet" or (carrier == "rlogin" and self.dice.chance(0.5)):
            self.give_password("Password: ")
        self.finish("" if carrier == "bare" else "Last login: Mon Mar  4 09:12:44 on pts/0")

    def show(self, text: str) -> None:
        shown = text.format(**self._fields).replace("\n", self._newline)
        self._connection.answer(shown.encode(), self.dice.spread(0.001, 0.1))

    def type(self, line: str, hidden: bool = False) -> None:
        line = line.format(**self._fields)
        self._connection.wait(self._pause * self.dice.uniform(0.3, 2))
        for keys in line if self._by_character else ():
            self._connection.wait(self.dice.uniform(0.05, 0.25)).ask(keys.encode()).answer(
                keys.encode() * (not hidden)
            )
        rest = "" if self._by_character else line
        self._connection.ask((rest + self._enter).encode())
        if self._echoes:
            self._connection.answer((rest * (not hidden) + self._newline).encode())

    def give_password(self, prompt: str) -> None:
        self.show(prompt)
        self.type(self.dice.word(6, 10), hidden=True)

    def finish(self, output: str = "") -> None:
        """A command's output, then the prompt."""
        self.show(output + "\n" * bool(output) + self._prompts[self.root])

    def run(self, *steps: Step) -> None:
        for command, output in steps:
            self.type(command)
            self.finish(output)

    def run_some(self, low: int, high: int, steps: tuple[Step, ...] = _USER_STEPS) -> None:
        self.run(*self.dice.choices(steps, k=self.dice.randint(low, high)))

    def log_out(self) -> None:
        self.type("exit")
        self._connection.close(by_server=True)
