"""Pairs login attempts with their verdicts, and tells a guess from a secret that was tried before.

The two directions are counted apart and combined at the end, so that a verdict may be lost, come before its
attempt, or be all that the tap sees.
"""

from featurize.jit import helper
from featurize.protocols.digests import UNKNOWN, stir
from featurize.protocols.fields import as_integer
from featurize.protocols.memory import LOGINS, Memory, swap
from featurize.protocols.session import Session
from featurize.schema import SECOND

_HASTY_RETRY = 5 * SECOND
"""Phones and services log in afresh for ever, but not this soon after a success."""


@helper
def name_user(session: Session, user: int) -> None:
    close_attempt(session, True)
    session.user = user


@helper
def begin_attempt(session: Session, secret: int) -> None:
    close_attempt(session, True)
    session.login_attempts += 1
    session.awaiting, session.secret = True, secret


@helper
def settle_login(session: Session, accepted: bool) -> None:
    """Record the server's verdict on a login, whether or not the attempt itself was seen."""
    if accepted:
        session.authenticated, session.awaiting = True, False
    else:
        session.rejections += 1
        if session.awaiting:
            _fail_attempt(session, False)


@helper
def note_use(session: Session) -> None:
    """The client goes on as it only would after a login, which stands in for a verdict that we lack."""
    if session.awaiting and session.blind:
        settle_login(session, True)


@helper
def close_attempt(session: Session, retried: bool) -> None:
    """The client tries again or has left, so no verdict on its latest attempt is still to come."""
    if session.awaiting and session.rejections >= session.login_attempts:
        _fail_attempt(session, False)
    elif session.awaiting and session.blind:
        session.retries += retried and not session.routine_login
        _fail_attempt(session, session.routine_login)
    session.awaiting = False


@helper
def _fail_attempt(session: Session, unsure: bool) -> None:
    session.awaiting, session.failed_unsure = False, unsure
    session.failed_user, session.failed_secret = session.user, session.secret
    session.unweighed += 1


@helper
def weigh_failures(session: Session, memory: Memory) -> None:
    """Look up the latest failed attempt. Any others in the same segment go the same way."""
    count, session.unweighed = session.unweighed, 0
    account = stir(session.server_key, session.failed_user)
    if session.failed_unsure:
        is_new = swap(memory, LOGINS, stir(account, session.name), 1) == 0 or memory.age <= _HASTY_RETRY
    elif session.failed_secret == UNKNOWN:
        is_new = not _lost_a_repeat(session, memory)
    else:
        is_new = swap(memory, LOGINS, stir(account, session.failed_secret), 1) == 0
        swap(memory, LOGINS, session.server_key, 0 if is_new else 1)
    if not is_new:
        session.repeats += count
        return
    session.new_failures += count
    if session.failed_user != UNKNOWN:
        session.login_new_users += swap(memory, LOGINS, session.failed_user, 1) == 0


@helper
def _lost_a_repeat(session: Session, memory: Memory) -> bool:
    """A secret that the capture lost is taken for a repeat if the source's last readable one was."""
    if not session.lossy:
        return False
    repeated = swap(memory, LOGINS, session.server_key, 0)
    swap(memory, LOGINS, session.server_key, repeated)
    return repeated != 0


@helper
def conclude_logins(session: Session, memory: Memory, ended: bool) -> None:
    """Bring `login_guesses` up to date. A rejection of something that we could not compare is a guess."""
    if ended or session.rejections >= session.login_attempts:
        close_attempt(session, False)
    if session.unweighed:
        weigh_failures(session, memory)
    new, uncompared = (
        as_integer(session.new_failures),
        as_integer(session.rejections) - as_integer(session.repeats),
    )
    if uncompared > new and not _lost_a_repeat(session, memory):
        new = uncompared
    session.login_guesses = max(as_integer(session.login_guesses), new)


@helper(forceinline=True)
def failures_of(session: Session) -> int:
    return as_integer(max(session.rejections, session.retries))
