import pytest

from featurize.protocols import new_memory
from tests.support.conversations import Conversation, client, in_pieces, one_way, server

NEGOTIATION = [server(b"\xff\xfd\x18\xff\xfb\x01"), client(b"\xff\xfb\x18\xff\xfa\x18\x00xterm\xff\xf0")]
USER_PROMPT, ROOT_PROMPT = "bob@host:~$ ", "root@host:~# "


def login(name, outcome):
    return [
        *(server("host login: "), client(f"{name}\r\n"), server(f"{name}\r\nPassword: ")),
        *(client("hunter2\r\n"), server(f"\r\n{outcome}")),
    ]


def command(line, output="", prompt=USER_PROMPT):
    return [client(f"{line}\r\0"), server(f"{line}\r\n{output}{prompt}")]


def typed_with_echo(keys):
    return [each for key in keys for each in (client(key), server("\b \b" if key == "\x7f" else key))]


BOB = NEGOTIATION + login("bob", f"Last login: Mon on pts/0\r\n{USER_PROMPT}")
ROOT = NEGOTIATION + login("root", ROOT_PROMPT)
LOGGED_IN = {"logged_in": 1}
AS_ROOT = {"logged_in": 1, "root_shell": 1}
BY_SU = {**AS_ROOT, "su_attempted": 1}


def failed(count):
    return {"num_failed_logins": count, "login_failures": count}


SESSIONS = {
    "user": (BOB + command("ls -l"), LOGGED_IN),
    "guest": (NEGOTIATION + login("guest", "$ "), {**LOGGED_IN, "is_guest_login": 1}),
    "guessing": (NEGOTIATION + login("root", "Login incorrect\r\n") * 3, failed(3)),
    "mistyped": (login("bob", "Login incorrect\r\n") + BOB, {**LOGGED_IN, **failed(1)}),
    "asked again without a message": (login("admin", "") * 3, failed(2)),
    "router": (
        [server("Password: "), client("x\r\n"), server("\r\nPassword: "), client("y\r\n"), server("\r\nR1>")],
        {**LOGGED_IN, **failed(1)},
    ),
    "root's work": (
        ROOT + command("vi /etc/shadow", prompt=ROOT_PROMPT) + command("chmod u+s tool", prompt=ROOT_PROMPT),
        {
            **AS_ROOT,
            "is_host_login": 1,
            "num_root": 2,
            "hot": 2,
            "num_access_files": 1,
            "num_file_creations": 1,
        },
    ),
    "su": (
        [
            *BOB,
            *command("su -", prompt="Password: "),
            client("gcc x\r\n"),
            server(f"\r\n{ROOT_PROMPT}"),
            *command("id", "uid=0(root) gid=0(root)\r\n", ROOT_PROMPT),
        ],
        {**BY_SU, "num_root": 1},
    ),
    "failed su": (
        [
            *BOB,
            *command("su", prompt="Password: "),
            client("x\r\n"),
            server("\r\nsu: Authentication failure\r\n$ "),
        ],
        {**LOGGED_IN, "su_attempted": 1, **failed(1)},
    ),
    "sudo": (
        BOB + command("sudo cat /etc/shadow", "root:*:1\r\n"),
        {**LOGGED_IN, "su_attempted": 1, "num_root": 1, "hot": 1, "num_access_files": 1},
    ),
    "root visits an account and returns": (
        ROOT + command("su bob") + command("exit", prompt=ROOT_PROMPT),
        {**BY_SU, "is_host_login": 1, "num_root": 1},
    ),
    "changing a password": (
        [
            *BOB,
            *command("passwd", prompt="New password: "),
            client("a\r\n"),
            server("\r\nRetype new password: "),
            client("a\r\n"),
            server(f"\r\npassword updated\r\n{USER_PROMPT}"),
        ],
        LOGGED_IN,
    ),
    "escalation": (
        BOB
        + command("cd /tmp; gcc -o x x.c")
        + command("./x", prompt="# ")
        + command("cat /etc/shadow", prompt="# "),
        {**AS_ROOT, "hot": 3, "num_compromised": 2, "num_root": 1, "num_shells": 1}
        | {"num_file_creations": 1, "num_access_files": 1},
    ),
    "escalation that only id shows": (
        BOB + command("./x") + command("id", "uid=1000(bob) euid=0(root)\r\n"),
        {**AS_ROOT, "hot": 1, "num_compromised": 1, "num_shells": 1},
    ),
    "escalation after an honest sudo": (
        BOB + command("sudo id", "uid=0(root)\r\n") + command("./x", prompt="# "),
        {**BY_SU, "hot": 1, "num_root": 1, "num_compromised": 1, "num_shells": 1},
    ),
    "setuid shell": (
        BOB + command("cp /bin/sh /tmp/s && chmod 4755 /tmp/s"),
        {**LOGGED_IN, "hot": 1, "num_compromised": 1, "num_file_creations": 1},
    ),
    "a file that mentions things": (
        BOB + command("cat notes", "Login incorrect\r\nPassword: x\r\nroot# id\r\nuid=0(root)\r\n"),
        LOGGED_IN,
    ),
    "root shows a file with a user's prompt": (
        ROOT + command("cat notes", "bob$ ls\r\n", ROOT_PROMPT),
        {**AS_ROOT, "is_host_login": 1, "num_root": 1},
    ),
    "words that are not commands": (
        BOB + command("ls su gcc sudoku 2>/dev/null") + command("sum x"),
        LOGGED_IN,
    ),
    "coloured prompt": (
        BOB + command("sudo -i", prompt="\x1b]0;root@h: ~\a\x1b[31mroot\x1b[0m# \x1b[6n"),
        {**BY_SU, "num_root": 1},
    ),
}


@pytest.mark.parametrize("piece", [1, 2, 7, 1000])
@pytest.mark.parametrize("name", SESSIONS)
def test_columns_do_not_depend_on_segment_boundaries(name, piece):
    segments, expected = SESSIONS[name]
    assert Conversation(23, in_pieces(segments, piece)).columns == expected


@pytest.mark.parametrize(
    ("keys", "is_su"),
    [
        ("su", True),
        ("sx\x7fu", True),
        ("su \x7f\x7f\x7fls", False),
        ("su -\x15ls", False),
        ("a rather long mistake" + "\x7f" * 21 + "su", True),
        ("su -c 'a command that is longer than backspace can undo'", True),
    ],
)
def test_line_editing(keys, is_su):
    columns = Conversation(23, BOB + typed_with_echo(keys + "\r")).columns
    assert ("su_attempted" in columns) == is_su


def test_telnet_is_recognised_on_any_port():
    assert Conversation(4023, SESSIONS["guessing"][0]).failures == 3
    assert Conversation(4023, login("root", "Login incorrect\r\n")).failures == 1


def test_a_rejection_counts_without_its_prompts_or_its_line_break():
    assert Conversation(23, [server("Login incorrect\r\n")] * 3).columns == failed(3)
    assert Conversation(23, login("bob", "Login incorrect") * 3).columns == failed(3)


def test_prompts_followed_by_a_line_break():
    attempt = [server("login: \r\n"), client("bob\r\n"), server("Password: \r\n"), client("x\r\n")]
    segments = [*attempt, server("Login incorrect\r\n"), *attempt, server("# \r\n")]
    assert Conversation(23, segments).columns == {**AS_ROOT, **failed(1)}


def test_a_greeting_is_a_login_unless_the_name_is_asked_again():
    greeted = login("guest", "Welcome to the router\r\n")
    assert Conversation(23, greeted).columns == {**LOGGED_IN, "is_guest_login": 1}
    assert Conversation(23, [*greeted, client("su\r\n"), server("Password: ")]).failures == 0
    assert Conversation(23, [*greeted * 3, server("login: ")]).columns == failed(3)


def test_a_prompt_without_its_space():
    assert Conversation(23, login("bob", "bob@host:~$")).columns == LOGGED_IN


def test_a_capture_that_starts_with_a_command():
    assert Conversation(23, [client("su root\r\n")]).columns == {"su_attempted": 1}


def test_an_own_program_that_shows_root():
    columns = Conversation(23, BOB + command("./x", "uid=0(root)\r\n", prompt="")).columns
    assert (columns["root_shell"], columns["num_compromised"]) == (1, 1)


def test_one_way_captures():
    assert Conversation(23, one_way(SESSIONS["guessing"][0], False)).failures == 3
    escalation = SESSIONS["escalation"][0]
    assert Conversation(23, one_way(escalation, True)).columns["hot"] == 3


def test_su_is_not_escalation_when_only_its_echo_is_seen():
    columns = Conversation(23, one_way(SESSIONS["su"][0], False)).columns
    assert columns["root_shell"] == 1
    assert "num_compromised" not in columns


def test_su_is_not_escalation_when_only_its_keys_are_seen():
    segments = SESSIONS["su"][0] + command("cat /etc/shadow")
    assert "num_compromised" not in Conversation(23, one_way(segments, True)).columns


def test_a_server_that_echoes_nothing():
    texts = [
        "login: ",
        "bob\n",
        "Password: ",
        "x\n",
        "Login incorrect\nlogin: ",
        "bob\n",
        "Password: ",
        "y\n",
    ]
    texts += ["host% ", "su\n", "Password: ", "z\n", "host# ", "id\n"]
    segments = [(client if index % 2 else server)(text) for index, text in enumerate(texts)]
    assert Conversation(23, segments).columns == {**BY_SU, "num_root": 1, **failed(1)}


def test_a_prompt_lost_to_the_snap_length():
    greeting = "Welcome. " * 40 + f"\r\n{USER_PROMPT}"
    segments = login("bob", greeting) + command("gcc x.c", "x.c: invalid suffix\r\n")
    assert Conversation(23, segments, snap=190).columns == {**LOGGED_IN, "hot": 1, "num_file_creations": 1}


def test_rlogin_names_the_account_in_its_handshake():
    segments = [client("\0"), client("bob\0root\0xterm/38400\0"), server("\0"), server(ROOT_PROMPT)]
    assert Conversation(513, segments).columns == {**AS_ROOT, "is_host_login": 1}


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("prompt", ["", "# "])
def test_bare_shell(prompt, reverse):
    shell, user = (client, server) if reverse else (server, client)
    segments = [shell(prompt), user("id\n"), shell(f"uid=0(root)\n{prompt}"), user("cat /etc/shadow\n")]
    columns = Conversation(4444, segments).columns
    assert (columns["root_shell"], columns["num_shells"], columns["num_compromised"]) == (1, 1, 1 + reverse)


def test_only_a_keyed_hash_of_a_password_is_kept():
    def differing_fields(password, other_password, other_memory):
        one = Conversation(23, [*BOB[:5], client(password)], memory=memory).session
        other = Conversation(23, [*BOB[:5], client(other_password)], memory=other_memory).session
        return {name for name in one.dtype.names if one[name].tobytes() != other[name].tobytes()}

    memory = new_memory()
    assert differing_fields("sudo /etc/pwd", "correct horse", memory) == {"name"}
    assert "name" in differing_fields("correct horse", "correct horse", new_memory())
