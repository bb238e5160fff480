"""Tells a search through paths or names from polling for one that is missing."""

from featurize.jit import helper
from featurize.protocols.digests import stir
from featurize.protocols.memory import NAMES, Memory, swap
from featurize.protocols.session import Session


@helper
def count_refusal(session: Session, memory: Memory, name: int) -> None:
    session.refusals += 1
    session.new_refusals += swap(memory, NAMES, stir(session.server_key, name), 1) == 0
