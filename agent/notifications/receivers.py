"""The places that messages go to, through Apprise. Any part of a URL may be a secret, even its host."""

import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit, urlunsplit

from agent.cli.messages import PROGRAM
from agent.errors import SettingsError

if TYPE_CHECKING:
    from apprise import AppriseAsset, NotifyBase

    from agent.notifications.messages import Message

MOST_RECEIVERS = 32

_SCHEME = re.compile(r"([a-zA-Z0-9]{1,16})://")
_WEBHOOK_SCHEMES = {"http": "json", "https": "jsons"}


class Receiver:
    def __init__(self, url: str, number: int) -> None:
        import apprise

        scheme = _SCHEME.match(url)
        self.url = url
        self.name = f"receiver {number}" + (f" ({scheme[1]}://)" if scheme else "")
        asset = apprise.AppriseAsset(app_id=PROGRAM, app_desc=PROGRAM)
        self._apprise = apprise.Apprise(asset=asset)
        try:
            # Given text, `add` would split it at commas and spaces.
            self._service = apprise.Apprise.instantiate(url, asset) or _webhook(url, asset)
        except Exception:  # its text could quote the URL
            self._service = None
        if self._service is None:
            raise SettingsError(
                f"--notify: {self.name} is not a URL that Apprise can use, such as https://HOST/PATH,"
                " rsyslog://HOST or mailtos://USER:PASSWORD@HOST?to=ADDRESS"
            )
        self._apprise.add(self._service)

    def send(self, message: "Message") -> bool:
        """Whether it was accepted. This may wait for as long as the receiver likes."""
        from apprise import NotifyFormat, NotifyType
        from apprise.plugins.custom_json import NotifyJSON

        if isinstance(self._service, NotifyJSON):
            self._service.payload_extras |= {"change": message.change, "event": message.event}
        level = NotifyType.INFO if message.change == "ended" else NotifyType.WARNING
        try:
            return bool(
                self._apprise.notify(
                    message.body,
                    message.title,
                    NotifyType.FAILURE if message.is_urgent else level,
                    body_format=NotifyFormat.TEXT,
                )
            )
        except Exception:  # its text could quote the URL
            return False


def open_receivers(urls: Sequence[str]) -> tuple[Receiver, ...]:
    """Checks the URLs, and sends nothing."""
    if len(urls) > MOST_RECEIVERS:
        raise SettingsError(f"--notify takes at most {MOST_RECEIVERS} URLs")
    logging.getLogger("apprise").disabled = True  # it logs URLs, masked only by guesswork
    try:
        return tuple(Receiver(url, number) for number, url in enumerate(dict.fromkeys(urls), start=1))
    except ImportError:
        raise SettingsError(
            "--notify needs Apprise: install the `notify` extra, as in pip install '.[notify]'"
        ) from None


def _webhook(url: str, asset: "AppriseAsset") -> "NotifyBase | None":
    """A plain web address, whose path and query Apprise must not take for its own settings."""
    from apprise import Apprise
    from apprise.plugins.custom_json import NotifyJSON

    parts = urlsplit(url)
    service = Apprise.instantiate(f"{_WEBHOOK_SCHEMES[parts.scheme]}://{parts.netloc}", asset)
    if isinstance(service, NotifyJSON):
        service.fullpath = urlunsplit(("", "", parts.path, parts.query, ""))
    return service
