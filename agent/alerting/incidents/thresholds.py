"""Every threshold that decides whether, when and under whose name an attack is reported."""

from featurize.schema import SECOND

# Evidence is the risk that flagging a connection saves. An incident opens when its sum passes a bar.
BAR_IN_FALSE_ALARMS = 2.5
"""The bar, as a multiple of the cost of a false alarm."""
FEWEST_CERTAIN_CONNECTIONS, MOST_CERTAIN_CONNECTIONS = 0.75, 8.0
"""However lopsided the costs, the bar stays between the evidence of this many certain connections."""
LEAST_WEIGHT = 0.04
"""The share of the bar that even a marginal connection adds, so that a steady run of them is reported."""
HALF_LIFE = 60 * SECOND
FORGET_AFTER = 120 * SECOND
"""Evidence that opened no incident is dropped after this long without more."""

# Signs that one connection is an attack by itself. It weighs more, and again at each snapshot while active.
SIGN_FACTOR = 4.0
SIGN_LOGIN_FAILURES = 5
SIGN_FLOOD_PACKETS = 200
ACTIVE_WITHIN = 10 * SECOND

# A crowd is many sources against one host. It is reported under the victim.
CROWD_SOURCES = 8
CROWD_BARS = 3.0
"""The evidence that a crowd needs. Each source adds to it once."""
STAND_OUT_TARGETS = 10
"""A source that reaches this many hosts is never part of a crowd; nor one with this many ports, if ..."""
STAND_OUT_FACTOR = 5
"""... that is this many times the others' mean. The same factor applies to connections, given ..."""
STAND_OUT_SHARE = 0.1
"""... this share of all the crowd's connections."""

# A few of an attack's connections often get another class. They are reported with the main one.
MAIN_CLASS_FACTOR = 3
SECOND_CLASS_CONNECTIONS = 10
SECOND_CLASS_OUTLASTS = 2 * SECOND

# When reports are made.
FIRST_REPORT_AFTER = SECOND // 2
"""Long enough for a crowd to show itself before one of its forged sources is named."""
FIRST_ROLL_UP_AFTER = 10 * SECOND
ROLL_UP_GROWTH = 3
LONGEST_ROLL_UP = 900 * SECOND
CHECK_EVERY = 2 * SECOND
END_AFTER = 70 * SECOND  # outlasts the wait of a watched round, so that one sweep is one incident
SUMMARY_AFTER = 10 * SECOND
"""How long alerts over the rate limit wait for their summary."""

MAX_OPEN_PER_CLASS = 1024
"""Further attackers share one incident."""
