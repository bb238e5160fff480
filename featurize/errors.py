"""Failures of a packet source."""


class CaptureError(Exception):
    """A capture or interface cannot be read. The message names it and the cause."""


class FilterError(Exception):
    """A packet filter is wrong, or cannot be used on this interface."""
