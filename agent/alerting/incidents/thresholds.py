"""Every threshold that decides whether, when and under whose name an attack is reported."""

from featurize.schema import SECOND

_MINUTE = 60 * SECOND

# When an incident opens.
FALSE_INCIDENT_PRICE = 15.0
"""What a false incident costs, in false alarms."""
SUSPICIOUS = 0.001
"""A connection that is less likely than this to be hostile is not followed."""
CREDIBLE = 0.25
"""A flagged connection is part of an incident if it is this likely. Dear misses also flag bystanders."""
PLAUSIBLE_SHARE = 1 / 3
"""Costs choose among the classes that have this share of the likeliest attack's probability."""
HALF_LIFE = 30 * _MINUTE
FORGET_AFTER = 60 * _MINUTE

# Whom it names. A try is a connection, a failed login, a refused request, or this many packets of a flood.
PACKETS_PER_TRY = 100
SEVERAL_TRIES, MANY_TRIES = 8, 30
SHARED_BY_LIGHT = 2
"""An attack on a host is distributed if this many sources each make fewer than SEVERAL_TRIES, ..."""
SHARED_BY = 5
"""... or if this many take part at all. On this many hosts, it is an attack on their network."""
STAND_OUT_FACTOR = 4
"""A source or host keeps its own incident if it has this many times the others' mean of tries or ports."""
MINOR_SHARE = 0.1
"""Below this share of an attack, no part of a flood stands out, and another class may be mere strays."""
STRAYS_WITHIN = 5 * SECOND

# When a login counts as won by guessing.
MISTYPES = 2
RETYPED_WITHIN = _MINUTE
NEAR_CERTAIN = 0.99

# When reports are made.
FIRST_REPORT_AFTER = SECOND // 2
"""Long enough for a distributed attack to show itself before one of its forged sources is named."""
FIRST_ROLL_UP_AFTER = 10 * SECOND
ROLL_UP_GROWTH = 3
"""The wait for the next roll-up, as a multiple of the attack's age."""
LONGEST_ROLL_UP = 24 * 60 * _MINUTE
URGENT_REPORTS = 3
"""So many won logins of one incident are each reported at once."""
CHECK_EVERY = 2 * SECOND
END_AFTER = 70 * SECOND
SLOW_END_AFTER = 16 * _MINUTE
"""For an incident of fewer than MANY_TRIES, whose pace is not yet known."""
END_AFTER_PAUSES = 3
"""Nor does one end before it has been quiet for this many times its longest pause, up to FORGET_AFTER."""
SUMMARY_AFTER = 10 * SECOND
"""How long alerts over the rate limit wait for their summary."""
RESERVED_SHARE = 0.25
"""Of the rate limit and of the open incidents, what only prominent incidents may use."""

MAX_OPEN_PER_CLASS = 1024
"""Further attackers share one incident."""
