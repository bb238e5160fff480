"""What TCP payloads reveal: logins, shell commands and attack strings."""

from featurize.protocols.inspection import inspect, report
from featurize.protocols.session import SESSION

__all__ = ["SESSION", "inspect", "report"]
