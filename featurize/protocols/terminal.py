"""Telnet, rlogin and bare shells: follows the login by its prompts, and hands on the lines typed after it."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, EXACT, UNKNOWN, stir
from featurize.protocols.fields import as_integer
from featurize.protocols.logins import begin_attempt, name_user, settle_login
from featurize.protocols.matcher import CARRIAGE_RETURN, LINE_FEED, MID_LINE, Vocabulary, take_line
from featurize.protocols.session import UNDO_DEPTH, Session
from featurize.protocols.shell import (
    ADMINISTRATOR_NAME,
    ASKS_IDENTITY,
    CHANGES_USER,
    COMMANDS,
    GUEST_NAME,
    NO_ACCOUNT_NAME,
    ORDINARY_USER,
    ROOT,
    RUNS_OWN_PROGRAM,
    SHOWS_TEXT,
    count_command,
    note_user,
)
from featurize.protocols.terminal_codes import ESCAPE_MOVES, TEXT

_OPENING, _NAME, _NAME_GIVEN, _PASSWORD, _PASSWORD_GIVEN, _GREETED, _SHELL, RLOGIN_HANDSHAKE = range(8)
# An rlogin client opens with four strings that end in NUL: empty, its own user, the account, the terminal.
_RLOGIN_ACCOUNT, _RLOGIN_TERMINAL = RLOGIN_HANDSHAKE + 2, RLOGIN_HANDSHAKE + 3

_INTERRUPT, _BACKSPACE, _KILL_LINE, _DELETE, _SPACE = b"\x03\x08\x15\x7f "
_LONGEST_LINE = 255
_LINE_BREAK_BYTES = len("\r\n")

_words = Vocabulary()
_NAME_PROMPT = _words.sign("login:", "login :", "username:", "user name:", "\nuser:", "account:")
_PASSWORD_PROMPT = _words.sign("password:", "password :", "passcode:", "password for ")
_USER_PROMPT = _words.sign("$ ", "% ", "~$", "]$", "\n$")
_ROOT_PROMPT = _words.sign("#", "# ")
_OTHER_PROMPT = _words.sign(">", "> ")
_DECORATION = _words.sign("##", "<", "->", "=>")
_WELCOME = _words.sign("\nlast login")
_GREETING = _words.sign("welcome", "login success", "logged in")
_LOGIN_INCORRECT = _words.sign("\nlogin incorrect")
_REJECTION = _words.sign(
    *("incorrect", "invalid", "login fail", "authentication fail", "access denied", "permission denied"),
    *("bad password", "wrong password", "sorry"),
)
_ROOT_ID = _words.sign("uid=0(")
_ROOT_IDENTITY = _ROOT_ID | _words.sign("\nroot\n")
_ANY_IDENTITY = _words.sign("\nuid=")
_ECHOED_SU = _words.sign(*(f"{prompt} su{rest}" for prompt in "$%#" for rest in ("\n", " ", "do ")))
_CRASH = _words.sign("segmentation fault", "illegal instruction", "stack smashing")
_OUTPUT = _words.build()


@helper
def begin_bare_shell(session: Session, at_client: bool) -> None:
    """A shell that asks for no login may be a console server, but one that calls out is a back door."""
    session.phase, session.reversed, session.needs_no_login = _SHELL, at_client, True
    session.num_shells += 1
    session.num_compromised += at_client


@helper
def is_greeted(session: Session) -> bool:
    """Likely a login, though some devices repeat their greeting before they ask for the name again."""
    return session.phase == _GREETED


@helper(boundscheck=True)
def read_terminal(session: Session, from_user: bool, payload: np.ndarray, length: int) -> None:
    cursor = session.client if from_user else session.server
    for position, byte in enumerate(payload):
        before, cursor.escape = cursor.escape, ESCAPE_MOVES[cursor.escape, byte]
        if before != TEXT or cursor.escape != TEXT:
            continue
        ends_line = byte in (LINE_FEED, CARRIAGE_RETURN)
        if not from_user:
            if ends_line:
                # A prompt ends in a space, which ordinary lines seldom do, even if a line break follows it.
                if length - position <= _LINE_BREAK_BYTES and position and payload[position - 1] == _SPACE:
                    _read_pause(session)
                _end_output_line(session)
            elif byte >= _SPACE:
                cursor.state = _OUTPUT.moves[cursor.state, _OUTPUT.symbols[byte]]
                cursor.signs |= _OUTPUT.signs[cursor.state]
        elif ends_line or (byte == 0 and session.phase >= RLOGIN_HANDSHAKE):
            _enter_line(session)
            if session.prompted:  # without echo, nothing else ends the prompt's line
                _end_output_line(session)
        else:
            _press_key(session, byte)
    if length > len(payload):
        cursor.escape = TEXT
        if from_user:
            _enter_line(session)
        else:
            _end_output_line(session)
            if session.phase == _PASSWORD_GIVEN:  # a long greeting, whose prompt is lost
                session.phase = _OPENING
    elif not from_user:
        _read_pause(session)


@helper(boundscheck=True)
def _press_key(session: Session, key: int) -> None:
    """A state's signs join the line's only once backspace can no longer reach it."""
    cursor = session.client
    erases = key in (_BACKSPACE, _DELETE)
    if key >= _SPACE and not session.authenticated:
        case = EXACT if session.phase == _PASSWORD else ANY_CASE
        session.name = stir(session.name or session.seed, as_integer(key) | case)
    if key in (_INTERRUPT, _KILL_LINE) or (erases and session.typed <= 1):
        take_line(cursor)
        session.typed, session.undoable = 0, 0
    elif erases:
        session.typed -= 1
        cursor.state = session.recent_states[session.typed % UNDO_DEPTH] if session.undoable else MID_LINE
        session.undoable = max(session.undoable - 1, 0)
    elif key >= _SPACE and session.phase != _PASSWORD:
        slot = session.typed % UNDO_DEPTH
        if session.undoable == UNDO_DEPTH:
            cursor.signs |= COMMANDS.signs[session.recent_states[slot]]
        session.recent_states[slot] = cursor.state
        cursor.state = COMMANDS.moves[cursor.state, COMMANDS.symbols[key]]
        session.undoable = min(session.undoable + 1, UNDO_DEPTH)
        session.typed = session.typed + 1 if session.typed < _LONGEST_LINE else _LONGEST_LINE + 1 - UNDO_DEPTH
    elif key >= _SPACE:
        session.typed = 1


@helper(boundscheck=True)
def _enter_line(session: Session) -> None:
    cursor, phase = session.client, session.phase
    ending = COMMANDS.moves[cursor.state, COMMANDS.symbols[LINE_FEED]]
    signs = COMMANDS.signs[cursor.state] | COMMANDS.signs[ending] | take_line(cursor)
    for back in range(session.undoable):
        signs |= COMMANDS.signs[session.recent_states[(session.typed - 1 - back) % UNDO_DEPTH]]
    empty = session.typed == 0
    line, session.name = session.name, UNKNOWN
    session.typed, session.undoable = 0, 0
    blind = not session.server.seen
    if empty and phase < RLOGIN_HANDSHAKE:
        return
    if phase == _GREETED:
        settle_login(session, True)
    elif phase == _OPENING and signs & NO_ACCOUNT_NAME:  # the capture began after the login
        session.phase = phase = _SHELL
    if phase in (_NAME, _RLOGIN_ACCOUNT) or (phase == _OPENING and blind):
        name_user(session, line)
        session.is_host_login = signs & ADMINISTRATOR_NAME != 0
        session.is_guest_login = signs & GUEST_NAME != 0
    if phase >= RLOGIN_HANDSHAKE:
        session.phase = _NAME_GIVEN if phase == _RLOGIN_TERMINAL else phase + 1
    elif phase == _NAME:
        session.phase = _NAME_GIVEN
    elif phase == _PASSWORD:
        session.phase = _SHELL if blind else _PASSWORD_GIVEN
        if not session.authenticated:
            begin_attempt(session, line)
    elif blind and phase != _SHELL:
        session.phase = _PASSWORD
    elif phase in (_OPENING, _SHELL) or session.authenticated:
        session.phase = _SHELL if session.authenticated else phase
        session.awaiting &= not signs & ~(ADMINISTRATOR_NAME | GUEST_NAME)  # a command, so not another try
        count_command(session, signs)


@helper(boundscheck=True)
def _end_output_line(session: Session) -> None:
    ending = _OUTPUT.moves[session.server.state, _OUTPUT.symbols[LINE_FEED]]
    signs = _OUTPUT.signs[ending] | take_line(session.server)
    was_prompt, session.prompted = session.prompted, False
    awaits_verdict = _awaits_verdict(session)
    if was_prompt:
        # The echo also shows a command that was recalled from the history, or whose keys were not captured.
        session.request_signs |= CHANGES_USER if signs & (_ECHOED_SU | _PASSWORD_PROMPT) else 0
    elif awaits_verdict and (signs & _REJECTION or (signs & _WELCOME and not session.authenticated)):
        settle_login(session, not signs & _REJECTION)
        session.phase = _SHELL if session.authenticated else _NAME
    elif session.phase == _OPENING and signs & _LOGIN_INCORRECT:  # after prompts that we missed
        settle_login(session, False)
    elif session.phase == _PASSWORD_GIVEN and signs & _GREETING and not session.authenticated:
        session.phase = _GREETED
    elif signs & (_ROOT_IDENTITY | _ANY_IDENTITY) and session.request_signs & ASKS_IDENTITY:
        note_user(session, signs & _ROOT_IDENTITY != 0)
    elif signs & _ROOT_ID and session.request_signs & (RUNS_OWN_PROGRAM | CHANGES_USER) == RUNS_OWN_PROGRAM:
        note_user(session, True)
    elif signs & _CRASH and session.request_signs & RUNS_OWN_PROGRAM:
        session.hot += 1


@helper
def _awaits_verdict(session: Session) -> bool:
    return _NAME_GIVEN <= session.phase <= _GREETED


@helper(boundscheck=True)
def _read_pause(session: Session) -> None:
    """Output has paused within a line."""
    if session.prompted:
        return
    _read_prompt(session, as_integer(session.server.signs), as_integer(_OUTPUT.signs[session.server.state]))
    if not session.prompted and session.server.signs & _REJECTION and _awaits_verdict(session):
        _end_output_line(session)


@helper
def _read_prompt(session: Session, line: int, ending: int) -> None:
    """`ending` holds those of the line's signs that end where it does."""
    showing_text = session.request_signs & (SHOWS_TEXT | RUNS_OWN_PROGRAM) == SHOWS_TEXT
    at_shell = session.authenticated or session.phase == _SHELL
    asks_name = line & (_NAME_PROMPT | _WELCOME) == _NAME_PROMPT and not at_shell
    if asks_name or (line & _PASSWORD_PROMPT and not showing_text):
        # Some devices reject a password by just asking again.
        if session.phase in (_PASSWORD, _PASSWORD_GIVEN, _GREETED) and not at_shell:
            settle_login(session, False)
        session.phase = _NAME if asks_name else _PASSWORD
    elif ending & (_USER_PROMPT | _ROOT_PROMPT | _OTHER_PROMPT) and not line & _DECORATION:
        if session.phase == _NAME and session.client.seen:
            return
        # Showing a file cannot change the user, so a different prompt is part of the file.
        if showing_text and session.privilege == (ORDINARY_USER if ending & _ROOT_PROMPT else ROOT):
            return
        if not at_shell:
            settle_login(session, True)
        session.phase = _SHELL
        if not ending & _OTHER_PROMPT:
            note_user(session, ending & _ROOT_PROMPT != 0)
    else:
        return
    session.prompted = True
