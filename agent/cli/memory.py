"""Recognising a lack of memory, which each library reports in its own way."""

import errno

_SIGNS = ("failed to map segment", "can't start new thread")  # from the loader, and from `threading`


def memory_complaint(error: BaseException | None) -> str | None:
    """One line for the user, if this error or one behind it comes of too little memory."""
    while error is not None:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return "not enough memory; allow more, or lower --max-connections"
        if sign := next((sign for sign in _SIGNS if sign in str(error)), None):
            return f"not enough memory ({sign}); raise the limits on this process"
        error = error.__cause__ or error.__context__
    return None
