"""The cells of a labels file. Each parser takes a cell that is not empty, and raises ValueError."""

import ipaddress
import re

from agent.labels.feedback.mistakes import NO_ALERT
from agent.labels.matching import Range
from models.attack_names import CLASS_OF_NAME
from models.classes import CLASSES, NORMAL
from models.tables.addresses import address_number
from models.tables.reader import plain_name, quoted, unknown

_FLOW_ID_BITS = 51
_PORT_BITS = 16
_WHOLE_NUMBER = re.compile(r"(\d{1,20})([.,]0{1,2})?")
_SCIENTIFIC = re.compile(r"[\d.,]+[eE]\+?\d+")


def parse_class(text: str) -> int:
    if (index := CLASS_OF_NAME.get(plain_name(text))) is None:
        raise ValueError(unknown("class", text, CLASSES))
    return index


def parse_alert_class(text: str) -> int:
    return NORMAL if plain_name(text) == NO_ALERT else parse_class(text)


def parse_flow_id(text: str) -> Range:
    if _SCIENTIFIC.fullmatch(text):
        raise ValueError(f"{quoted(text)} was rounded, probably by a spreadsheet; format the column as text")
    return _single_number(text, _FLOW_ID_BITS)


def parse_port(text: str) -> Range:
    return _single_number(text, _PORT_BITS)


def parse_network(text: str) -> Range:
    try:
        if "/" not in text:
            number = address_number(ipaddress.ip_address(text))
            return Range(number, number + 1)
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not an IP address or CIDR network") from None
    first = address_number(network.network_address)
    return Range(first, first + (1 << network.max_prefixlen - network.prefixlen))


def _single_number(text: str, bits: int) -> Range:
    digits = _WHOLE_NUMBER.fullmatch(text)
    if not digits or (number := int(digits[1])) >> bits:
        raise ValueError(f"{quoted(text)} is not a whole number from 0 to {(1 << bits) - 1}")
    return Range(number, number + 1)
