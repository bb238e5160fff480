"""What the commands typed at a shell, and its changes of user, add to the columns."""

from featurize.jit import helper
from featurize.protocols.matcher import Vocabulary, first_words, line_starts
from featurize.protocols.names import ACCESS_FILES, ADMINISTRATORS, GUESTS, PASSWORD_HASH_FILES
from featurize.protocols.session import Session

UNKNOWN_USER, ORDINARY_USER, ROOT = range(3)

_words = Vocabulary()
ADMINISTRATOR_NAME = _words.sign(*(f"\n{name}\n" for name in ADMINISTRATORS))
GUEST_NAME = _words.sign(*(f"\n{name}\n" for name in GUESTS))
ASKS_IDENTITY = _words.sign(*first_words("id whoami"))
SHOWS_TEXT = _words.sign(*first_words("cat more less head tail grep man mail echo history strings"))
_SU = _words.sign(*first_words("su"))
_SUDO = _words.sign(*first_words("sudo doas"))
_OTHER_LOGIN = _words.sign(*first_words("login ssh telnet rlogin enable en docker kubectl"))
_SHELL = _words.sign(*first_words("sh bash dash ksh csh tcsh zsh"), "pty.spawn")
_COMPILER = _words.sign(*first_words("gcc cc g++ clang tcc as ld"))
_DOWNLOAD = _words.sign(*first_words("wget curl tftp ftpget"))
RUNS_OWN_PROGRAM = _words.sign(*line_starts("./", "/tmp/", "/var/tmp/", "/dev/shm/"))
_CREATION = _words.sign(*first_words("touch mkdir cp mv ln tee dd vi vim nano emacs"), ">")
_NO_CREATION = _words.sign(">/dev/", "> /dev/", "2>")
_ACCESS_FILE = _words.sign(*ACCESS_FILES)
_PASSWORD_HASHES = _words.sign(*PASSWORD_HASH_FILES)
_SET_USER_ID = _words.sign(
    *(f"chmod {mode}" for mode in ("+s", "u+s", "a+s", "ug+s", "47", "45", "41", "67", "047")), "setuid("
)
_INTRUSION = _words.sign(
    *(
        "/dev/tcp/",
        "nc -e",
        "ncat -e",
        "-e /bin/",
        "ld_preload=",
        "+ +",
        "::0:0:",
        "-perm -4000",
        "-perm -u=s",
    ),
    *("unset histfile", "histfile=/dev/null", "history -c", "rm /var/log/wtmp", "> /var/log/wtmp"),
)
COMMANDS = _words.build(
    separators=";|&`", prefixes=tuple(line_starts(" ", "sudo ", "exec ", "busybox ", "/bin/", "/usr/bin/"))
)

CHANGES_USER = _SU | _SUDO | _OTHER_LOGIN
NO_ACCOUNT_NAME = _SU | _SUDO | ASKS_IDENTITY | RUNS_OWN_PROGRAM | _ACCESS_FILE | _DOWNLOAD


@helper
def count_command(session: Session, signs: int) -> None:
    as_root = session.privilege == ROOT or signs & _SUDO != 0
    if session.privilege == UNKNOWN_USER:  # no prompt has been seen, as in a one-way capture
        administering = session.su_attempted or session.is_host_login
    else:
        administering = session.privilege == ROOT and session.root_is_expected
    administering |= signs & _SUDO != 0
    suspect = _INTRUSION if administering else _INTRUSION | _PASSWORD_HASHES | _SET_USER_ID
    hot = _COMPILER | _DOWNLOAD | RUNS_OWN_PROGRAM | _ACCESS_FILE | _SET_USER_ID | _INTRUSION
    session.hot += signs & hot != 0
    session.num_compromised += signs & suspect != 0
    session.num_root += as_root
    session.num_shells += signs & _SHELL != 0
    session.num_access_files += signs & _ACCESS_FILE != 0
    session.num_file_creations += signs & _COMPILER != 0 or signs & (_CREATION | _NO_CREATION) == _CREATION
    session.su_attempted |= signs & (_SU | _SUDO) != 0
    # Without a prompt in between, the line may be the password for the su before it.
    session.request_signs = signs | (session.request_signs & CHANGES_USER)


@helper
def note_user(session: Session, is_root: bool) -> None:
    """A prompt, or the output of `id`, has shown who the shell runs as."""
    asked_for = session.request_signs & CHANGES_USER != 0
    if is_root and session.privilege == UNKNOWN_USER:
        session.root_is_expected = not session.needs_no_login
    elif is_root and session.privilege == ORDINARY_USER:
        session.root_is_expected |= asked_for
        session.num_compromised += not session.root_is_expected
        session.num_shells += not session.root_is_expected
    elif not is_root and session.privilege == ROOT:
        # Root will be back if it left by su, but not if it left by exit.
        session.root_is_expected &= asked_for
    session.root_shell |= is_root
    session.privilege = ROOT if is_root else ORDINARY_USER
    session.request_signs = 0
