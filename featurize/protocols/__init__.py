"""What payloads reveal: requests, refusals, logins, shell commands and attack strings."""

from featurize.protocols.inspection import inspect, report
from featurize.protocols.memory import new_memory
from featurize.protocols.session import SESSION

__all__ = ["SESSION", "inspect", "new_memory", "report"]
