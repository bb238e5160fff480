"""Every decaying window. A line here gives a column, its counter, its row in the manual and a model input."""

from dataclasses import replace

from featurize.windows.terms import Age, Distinct, Event, Key, Percent, Routine, Span, Sum, Surge, Window

_SECONDS, _MINUTE, _HOUR, _DAY, _NOW = Span
_SUFFIXES = ("_2s", "_1m", "_1h", "_1d", "")
_SPAN_WORDS = (" in 2 s", " in a minute", " in an hour", " in a day", "")

_PROBING = (Event.FAILURE, Event.FIRST_TOUCH)
_LOGGING_IN = (Event.GUESS, Event.LOGIN)
_FIRST_SNAPSHOT = (Event.CONNECTION,)

ONE_WAY_STREAMS = Percent(Sum(Key.TAP, Event.ONE_WAY_STREAM, _HOUR), Sum(Key.TAP, Event.STREAM, _HOUR))


def _count(
    stem: str,
    key: Key,
    event: Event,
    spans: tuple[Span, ...],
    phrase: str,
    *,
    distinct: Key | None = None,
    on: tuple[Event, ...] = (),
) -> list[Window]:
    """A window for each span. The phrase's first plural is its unit."""
    unit = next(word for word in phrase.split() if word.endswith("s"))
    return [
        Window(
            stem + _SUFFIXES[span],
            Sum(key, event, span) if distinct is None else Distinct(key, event, span, distinct),
            unit,
            phrase + _SPAN_WORDS[span],
            on or (event,),
        )
        for span in spans
    ]


def _background(stem: str, key: Key, event: Event, span: Span, phrase: str, on: tuple[Event, ...]) -> Window:
    return replace(_count(stem, key, event, (span,), phrase, on=on)[0], background=True)


def _rate(key: Key, event: Event) -> Sum:
    return Sum(key, event, _MINUTE)


# fmt: off
_SCANS = (
    *_count("src_failed_ports", Key.PAIR, Event.FAILURE, (_MINUTE, _HOUR, _DAY),
            "ports tried in vain on one host", distinct=Key.TARGET, on=_PROBING),
    *_count("src_failed_hosts", Key.SWEEP, Event.FAILURE, (_MINUTE, _HOUR),
            "hosts tried in vain on one port", distinct=Key.TARGET, on=_PROBING),
    *_count("src_failed_subnets", Key.SOURCE, Event.FAILURE, (_HOUR,),
            "subnets where this source failed", distinct=Key.REACH),
    *_count("src_subnet_new_targets", Key.REACH, Event.FIRST_TOUCH, (_MINUTE, _HOUR),
            "new targets barely touched in one subnet", on=_PROBING),
    *_count("src_subnet_first_failures", Key.REACH, Event.FIRST_FAILURE, (_DAY,),
            "new targets tried in vain in one subnet", on=_PROBING),
    *_count("src_subnet_failed_targets", Key.REACH, Event.FAILURE, (_MINUTE,),
            "targets tried in vain in one subnet", distinct=Key.TARGET, on=_PROBING),
    _background("src_subnet_uses", Key.REACH, Event.USE, _HOUR,
                "connections of real use into one subnet", _PROBING),
    _background("src_subnet_revisits", Key.REACH, Event.REVISIT, _DAY,
                "returns to known targets in one subnet", _PROBING),
    _background("src_port_answers", Key.SWEEP, Event.ANSWER, _HOUR,
                "answers to this source on this port", _PROBING),
    *_count("net_first_failures", Key.NEIGHBOURS, Event.FIRST_FAILURE, (_HOUR,),
            "new targets tried in vain from one subnet"),
    *_count("dest_failed_ports", Key.HOST, Event.FAILURE, (_HOUR,),
            "ports of one host tried in vain by anyone", distinct=Key.SERVICE),
    *_count("dest_failed_sources", Key.HOST, Event.FAILURE, (_SECONDS, _HOUR),
            "sources that failed at one host", distinct=Key.PAIR),
    *_count("dest_subnet_failed_hosts", Key.SUBNET_PORT, Event.FAILURE, (_HOUR,),
            "hosts of one subnet tried in vain on one port by anyone", distinct=Key.SERVICE),
    *_count("dest_subnet_failed_sources", Key.SUBNET, Event.FAILURE, (_HOUR,),
            "sources that failed in one subnet", distinct=Key.REACH),
)
_FLOODS = (
    *_count("src_connections", Key.TARGET, Event.CONNECTION, (_SECONDS, _MINUTE),
            "connections to one host and port"),
    *_count("src_unrewarded", Key.TARGET, Event.UNREWARDED, (_SECONDS,),
            "connections that drew no data from one host and port"),
    *_count("dest_port_unrewarded", Key.SERVICE, Event.UNREWARDED, (_SECONDS,),
            "connections from anyone that drew no data from one service"),
    *_count("dest_newcomers", Key.HOST, Event.NEWCOMER, (_SECONDS,),
            "newcomers that drew no data from one host"),
    *_count("dest_subnet_newcomers", Key.SUBNET, Event.NEWCOMER, (_SECONDS,),
            "newcomers that drew no data from one subnet"),
    *_count("dest_futile_packets", Key.HOST, Event.FUTILE_PACKET, (_SECONDS,),
            "futile packets to one host"),
    *_count("dest_unsolicited_sources", Key.HOST, Event.UNSOLICITED, (_MINUTE,),
            "sources of answers that one host never asked for", distinct=Key.PAIR),
    *_count("dest_unsolicited_kilobytes", Key.HOST, Event.UNSOLICITED_KILOBYTE, (_SECONDS,),
            "kilobytes of answers that one host never asked for"),
    *_count("dest_bad_fragments", Key.HOST, Event.BAD_FRAGMENT, (_HOUR,),
            "fragments to one host that overlap or are illegal"),
    *_count("src_open", Key.TARGET, Event.OPEN, (_NOW,),
            "connections open to one host and port", on=(Event.OPEN, Event.TRICKLE, Event.STALL)),
    *_count("src_stalled", Key.TARGET, Event.STALL, (_NOW,),
            "stalled connections held open to one host and port"),
    *_count("src_trickles", Key.TARGET, Event.TRICKLE, (_MINUTE,),
            "unanswered dribbles of data to one host and port"),
    *_count("dest_port_trickles", Key.SERVICE, Event.TRICKLE, (_MINUTE,),
            "unanswered dribbles of data from anyone to one service"),
)
_REQUESTS = (
    *_count("src_requests", Key.TARGET, Event.REQUEST, (_SECONDS, _MINUTE),
            "requests to one host and port"),
    *_count("src_new_refusals", Key.TARGET, Event.NEW_REFUSAL, (_MINUTE,),
            "different names refused by one server"),
    Window("src_refused_percent_1m",
           Percent(_rate(Key.TARGET, Event.NEW_REFUSAL), _rate(Key.TARGET, Event.REQUEST)),
           "percent", "percent of requests refused for a new name", (Event.NEW_REFUSAL,)),
    *_count("dest_port_new_refusals", Key.SERVICE, Event.NEW_REFUSAL, (_SECONDS,),
            "different names refused to anyone by one server"),
    Window("dest_port_surge", Surge(Routine(Key.SERVICE, Event.REQUEST, _HOUR)),
           "ratio", "times the usual rate of requests to one service", (Event.REQUEST,)),
)
_LOGINS = (
    *_count("src_guesses", Key.SOURCE, Event.GUESS, (_MINUTE, _HOUR, _DAY),
            "wrong secrets from this source", on=_LOGGING_IN),
    *_count("src_guessed_hosts", Key.SOURCE, Event.GUESS, (_HOUR,),
            "hosts that refused this source's logins", distinct=Key.PAIR),
    _background("src_logins", Key.SOURCE, Event.LOGIN, _DAY,
                "good logins from this source", (*_LOGGING_IN, Event.BRIEF_LOGIN)),
    Window("src_guess_percent_1d",
           Percent(Sum(Key.SOURCE, Event.GUESS, _DAY), Sum(Key.SOURCE, Event.SETTLED_LOGIN, _DAY)),
           "percent", "percent of this source's logins with a new wrong secret", _LOGGING_IN),
    *_count("net_guesses", Key.NEIGHBOURS, Event.GUESS, (_HOUR,), "wrong secrets from one subnet"),
    *_count("dest_port_guessing_sources", Key.SERVICE, Event.GUESS, (_HOUR,),
            "sources of wrong secrets at one service", distinct=Key.TARGET),
    _background("dest_port_logins", Key.SERVICE, Event.LOGIN, _HOUR,
                "good logins from anyone to one service", (Event.GUESS,)),
    Window("dest_port_guess_percent_1h",
           Percent(Sum(Key.SERVICE, Event.GUESS, _HOUR), Sum(Key.SERVICE, Event.SETTLED_LOGIN, _HOUR)),
           "percent", "percent of all logins to one service with a new wrong secret", (Event.GUESS,)),
    *_count("src_brief_logins", Key.SOURCE, Event.BRIEF_LOGIN, (_MINUTE, _HOUR),
            "logins from this source that ended early"),
    *_count("src_alike_replies", Key.TARGET, Event.ALIKE_REPLY, (_MINUTE,),
            "encrypted replies of one size to slightly different requests"),
    Window("src_alike_percent_1m",
           Percent(_rate(Key.TARGET, Event.ALIKE_REPLY), _rate(Key.TARGET, Event.REQUEST)),
           "percent", "percent of encrypted requests that drew replies of one size", (Event.ALIKE_REPLY,)),
)
_ROUTINE = (
    Window("src_target_age", Age(Key.TARGET), "seconds",
           "seconds since this source first tried this host and port", _FIRST_SNAPSHOT, background=True),
    _background("dest_port_answers", Key.SERVICE, Event.ANSWER, _HOUR,
                "answers to anyone from this service", (Event.FAILURE,)),
    _background("dest_one_way_streams", Key.HOST, Event.ONE_WAY_STREAM, _HOUR,
                "streams to this host of which one direction is missing", (Event.FAILURE,)),
    Window("tap_one_way_percent_1h", ONE_WAY_STREAMS, "percent",
           "percent of all TCP streams seen in one direction only",
           (Event.FAILURE, Event.STALL, Event.TRICKLE, Event.GUESS), background=True),
)
# fmt: on

WINDOWS = (*_SCANS, *_FLOODS, *_REQUESTS, *_LOGINS, *_ROUTINE)

FORGED_SOURCES = Sum(Key.SUBNET_PORT, Event.NEWCOMER, _SECONDS)
"""Where this is high, a source earns rows of its own only by standing out."""
