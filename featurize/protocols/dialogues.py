"""Protocols of one-line commands and replies: FTP and SMTP with their codes, and POP3 and IMAP."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, EXACT, UNKNOWN, digest_word, read_encoded_login
from featurize.protocols.fields import BLANK, LINE_BREAK, QUOTE, as_integer, word_end, word_start
from featurize.protocols.logins import begin_attempt, name_user, note_use, settle_login
from featurize.protocols.matcher import (
    LINE_START,
    UNFINISHED,
    Vocabulary,
    first_words,
    line_starts,
    scan_line,
    take_line,
)
from featurize.protocols.names import ACCESS_FILES, ADMINISTRATORS, GUESTS
from featurize.protocols.session import FTP, IMAP, LARGEST_COUNT, POP3, SMTP, Session

_COMMANDING, _CONTINUING_LOGIN = range(2)
_QUEUE_DEPTH = 8
_ZERO, _NINE, _BAR = b"09|"


def _logins_as(accounts: tuple[str, ...]) -> list[str]:
    forms = ("\nuser {}\n", "\napop {} ", " login {} ", ' login "{}" ')
    return [form.format(account) for form in forms for account in accounts]


_commands = Vocabulary()
_NAME = _commands.sign("\nuser ")
_ADMINISTRATOR = _commands.sign(*_logins_as(ADMINISTRATORS))
_GUEST = _commands.sign(*_logins_as(GUESTS))
_PLAIN_PASSWORD = _commands.sign(*first_words("pass"))
_SASL = _commands.sign(
    *(f"\nauth {name}" for name in ("plain", "login", "cram", "digest", "scram", "ntlm", "xoauth"))
)
_APOP = _commands.sign("\napop ")
_PASSWORD = _PLAIN_PASSWORD | _SASL | _APOP
_IMAP_SASL = _commands.sign(" authenticate ")
_IMAP_LOGIN = _IMAP_SASL | _commands.sign(" login ")
_ACCOUNT_USE = _commands.sign(
    *first_words("pasv epsv port eprt list nlst mlsd retr stor cwd pwd size"), "\nmail from"
)
_MAILBOX_USE = _commands.sign(
    *first_words("stat retr uidl list"), " list ", " status ", " select ", " examine ", " append ", " fetch "
)
_LEAVING = _commands.sign(*first_words("quit rset *"))
_HELLO = _commands.sign(*first_words("helo ehlo"))
_MAIL_BODY = _commands.sign("\ndata\n", "\nbdat ")
_CREATION = _commands.sign(*first_words("stor stou appe mkd xmkd"))
_FILE_USE = _commands.sign(*first_words("retr dele rnfr rnto site"))
_ACCESS_FILE = _commands.sign(*ACCESS_FILES)
_ATTACK = _commands.sign(
    *line_starts("site exec", "site cpfr", "cwd ~root", "debug\n", "wiz\n", "expn ", "vrfy "),
    *("to:<|", "to: |", 'to:<"|', "from:<|", "from: |", 'from:<"|'),
)
_DATA_ADDRESS = _commands.sign("\nport ", "\neprt |1|")
_COMMANDS = _commands.build()

_replies = Vocabulary()
_LOGGED_IN = _replies.sign(*first_words("230 235"), "\n230-")
_NOT_LOGGED_IN = _replies.sign(*first_words("530"))
_BAD_CREDENTIALS = _replies.sign(*first_words("535"))
_OUT_OF_TURN = _replies.sign("please log", "login first", "must issue", "must use", "required")
_ASKS_PASSWORD = _replies.sign(*first_words("331"))
_NAMES_SMTP = _replies.sign("smtp")
_MAIL_ACCEPTED = _replies.sign("\n354 ")
_POSITIVE = _replies.sign("\n+ok", " ok ", " ok\n")
_NEGATIVE = _replies.sign("\n-err", " no ", " no\n")
_POP3_POSITIVE = _replies.sign("\n+ok")
_MALFORMED = _replies.sign(" bad ")
_UNTAGGED = _replies.sign("\n* ")
_GO_ON = _replies.sign("\n+ ", "\n+\n")
_SAYS_FAILED = _replies.sign(
    "incorrect",
    "authentication fail",
    "[auth]",
    "[authenticationf",
    "login fail",
    "invalid password",
    "cannot log in",
)
_SAYS_OPEN = _replies.sign("logged in", "login completed", " octets", " messages", " exists\n")
_REPLIES = _replies.build()


@helper
def read_dialogue(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    cursor = session.client if from_client else session.server
    automaton = _COMMANDS if from_client else _REPLIES
    cut = length > len(payload)
    is_mailbox, starts_line = session.protocol in (POP3, IMAP), cursor.state == LINE_START
    start = 0
    while start != UNFINISHED and not session.ignored:
        following = scan_line(automaton, cursor, payload, start)
        if following == UNFINISHED and not cut:
            return
        signs = take_line(cursor)
        line = payload[start : len(payload) if following == UNFINISHED else following]
        if from_client:
            if is_mailbox:
                _read_mailbox_command(session, signs, start == 0)
            else:
                _read_command(session, signs, line)
            # The start of a line that began in an earlier segment is gone.
            _read_credentials(session, signs, line if start or starts_line else line[:0])
        elif is_mailbox:
            _read_mailbox_reply(session, signs)
        else:
            _read_coded_reply(session, signs)
        start = following
    if not from_client and is_mailbox:
        # Rejections are short. Other replies that were cut off can no longer be paired with their commands.
        if session.credential_queue & 1 and not session.blind:
            settle_login(session, True)
        session.ignored = session.authenticated
        session.unanswered, session.credential_queue = 0, 0


@helper
def _note_account(session: Session, signs: int) -> None:
    session.is_host_login = signs & _ADMINISTRATOR != 0
    session.is_guest_login = signs & _GUEST != 0


@helper
def _read_credentials(session: Session, signs: int, line: np.ndarray) -> None:
    second = word_end(line, 0, BLANK) + 1
    third = word_end(line, second, BLANK) + 1
    if signs & _NAME:
        name_user(session, digest_word(session.seed, line, second, LINE_BREAK, ANY_CASE))
    elif signs & _PLAIN_PASSWORD:
        begin_attempt(session, digest_word(session.seed, line, second, LINE_BREAK, EXACT))
    elif signs & (_SASL | _IMAP_SASL):
        name_user(session, UNKNOWN)
        begin_attempt(session, UNKNOWN)
        response = word_end(line, second if signs & _SASL else third, BLANK) + 1
        read_encoded_login(session, line, response)
    elif signs & _APOP or (signs & _IMAP_LOGIN and session.protocol == IMAP):
        user = word_start(line, second if signs & _APOP else third, QUOTE)
        secret = word_start(line, word_end(line, user, BLANK), BLANK | QUOTE)
        name_user(session, digest_word(session.seed, line, user, BLANK | QUOTE, ANY_CASE))
        begin_attempt(session, digest_word(session.seed, line, secret, LINE_BREAK | QUOTE, EXACT))
    elif session.awaiting and session.secret == UNKNOWN and second > len(line) and not signs & _LEAVING:
        read_encoded_login(session, line, 0)


@helper
def _read_command(session: Session, signs: int, line: np.ndarray) -> None:
    if signs & _NAME:
        _note_account(session, signs)
    if signs & (_NAME | _PASSWORD):
        session.unanswered = min(session.unanswered + 1, _QUEUE_DEPTH)
        return
    if signs & _ACCOUNT_USE:
        note_use(session)
    if signs & _HELLO:
        session.protocol = SMTP
    access_file = signs & _ACCESS_FILE != 0 and signs & (_CREATION | _FILE_USE) != 0
    creation = signs & _CREATION != 0
    session.hot += access_file or signs & _ATTACK != 0 or (creation and session.is_guest_login)
    session.num_access_files += access_file
    session.num_file_creations += creation
    session.num_compromised += access_file and creation and session.is_guest_login
    session.needs_no_login |= signs & _HELLO != 0
    session.ignored = signs & _MAIL_BODY != 0
    if signs & _DATA_ADDRESS:
        _note_data_address(session, line)


@helper
def _read_coded_reply(session: Session, signs: int) -> None:
    # FTP also answers 530 to any command that comes before the login.
    expected = session.unanswered > 0 or signs & _SAYS_FAILED != 0
    refused = signs & (_NOT_LOGGED_IN | _OUT_OF_TURN) == _NOT_LOGGED_IN and expected
    if signs & _NAMES_SMTP and session.protocol == FTP and not session.client.seen:
        session.protocol = SMTP
    if signs & _ASKS_PASSWORD:
        session.unanswered = max(as_integer(session.unanswered), 1)
    if refused and session.user and not (session.awaiting or session.blind):
        begin_attempt(session, session.user)  # the name alone was refused
    if refused or signs & (_LOGGED_IN | _BAD_CREDENTIALS):
        settle_login(session, signs & _LOGGED_IN != 0)
        session.unanswered = 0
    if signs & _MAIL_ACCEPTED:
        session.needs_no_login = session.ignored = True


@helper
def _read_mailbox_command(session: Session, signs: int, opens_segment: bool) -> None:
    begins_login = signs & (_PASSWORD | _IMAP_LOGIN) != 0 and session.phase == _COMMANDING
    if opens_segment and (begins_login or signs & _NAME) and session.credential_queue and not session.blind:
        # The client tries again, so the capture has lost a rejection.
        settle_login(session, False)
        session.unanswered, session.credential_queue = 0, 0
    if signs & (_NAME | _IMAP_LOGIN | _ADMINISTRATOR | _GUEST):
        _note_account(session, signs)
    if session.unanswered < _QUEUE_DEPTH:
        session.credential_queue |= (begins_login or session.phase == _CONTINUING_LOGIN) << session.unanswered
        session.unanswered += 1
    session.phase = _COMMANDING
    if signs & _MAILBOX_USE and not begins_login and session.blind and (session.awaiting or session.one_way):
        settle_login(session, True)
        session.ignored = True


@helper
def _read_mailbox_reply(session: Session, signs: int) -> None:
    negative = signs & (_NEGATIVE | _POP3_POSITIVE | _UNTAGGED) == _NEGATIVE
    if session.blind:  # replies cannot be paired with commands, so only their words tell
        if signs & (_SAYS_FAILED if negative else _SAYS_OPEN):
            settle_login(session, not negative)
    elif (
        signs & (_POSITIVE | _NEGATIVE | _MALFORMED | _GO_ON) and not signs & _UNTAGGED and session.unanswered
    ):
        # Such words can only answer a login, so replies to the commands before it were lost.
        rejects = negative and signs & _SAYS_FAILED != 0
        while rejects and session.credential_queue and not session.credential_queue & 1:
            session.credential_queue >>= 1
            session.unanswered -= 1
        answers_login = session.credential_queue & 1
        session.credential_queue >>= 1
        session.unanswered -= 1
        if answers_login and signs & _GO_ON:
            session.phase = _CONTINUING_LOGIN
        elif answers_login and signs & (_POSITIVE | _NEGATIVE):
            settle_login(session, not negative)
    # Only mail follows a login.
    session.ignored = session.authenticated


@helper
def _note_data_address(session: Session, line: np.ndarray) -> None:
    """Read the IPv4 address in `PORT 1,2,3,4,...` or `EPRT |1|1.2.3.4|...`."""
    address, number, numbers, in_number = 0, 0, 0, False
    for byte in line:
        if _ZERO <= byte <= _NINE:
            number, in_number = (number * 10 + byte - _ZERO) & 0xFF, True
        elif in_number:
            is_family = byte == _BAR and numbers == 0
            if not is_family:
                address, numbers = address << 8 | number, numbers + 1
            number, in_number = 0, False
            if numbers == 4:
                break
    if numbers < 4:
        return
    if session.first_address_commands == 0:
        session.data_address = address
    if address == session.data_address:
        session.first_address_commands = min(session.first_address_commands + 1, LARGEST_COUNT)
    else:
        session.other_address_commands = min(session.other_address_commands + 1, LARGEST_COUNT)


@helper
def outbound_commands(session: Session, client_address: int) -> int:
    """How many FTP commands asked for data to go elsewhere than the client, given its address's low half."""
    if session.data_address == np.uint32(client_address):
        return as_integer(session.other_address_commands)
    return as_integer(session.first_address_commands) + as_integer(session.other_address_commands)
