"""Finding the one incident that a person names."""

from pathlib import Path

from agent.alert_log.incident import Incident
from agent.alert_log.reader import AlertLog
from agent.errors import SettingsError
from models.tables.reader import quoted

_MOST_CANDIDATES = 4
_SHORTEST_PREFIX = 4  # or an `incident.id`, typed by mistake, would often find some other incident


class Search:
    """For the latest alert about an incident, by its uid, the start of that, or one alert's flow_id."""

    def __init__(self, name: str) -> None:
        self._name = name.strip().lower()
        if not self._name:
            raise SettingsError("which incident? Give its uid, or the flow_id of one of its alerts")
        self._by_flow_id: Incident | None = None
        self._by_uid: dict[str, Incident] = {}
        self._clue = self._name.encode(errors="replace")

    def may_concern(self, line: bytes) -> bool:
        return self._clue in line or b'"uid"' not in line  # without one, only the lines before can tell

    def add(self, incident: Incident) -> None:
        if found := self._by_flow_id:
            if incident.uid == found.uid and incident.supersedes(found):
                self._by_flow_id = incident
        elif str(incident.flow_id) == self._name:
            self._by_flow_id = incident
            self._clue = incident.uid.encode()
        elif len(self._name) >= _SHORTEST_PREFIX and incident.uid.lower().startswith(self._name):
            known = self._by_uid.get(incident.uid)
            if incident.supersedes(known) if known else len(self._by_uid) < _MOST_CANDIDATES:
                self._by_uid[incident.uid] = incident

    def result(self, place: str) -> Incident:
        if self._by_flow_id:
            return self._by_flow_id
        if not self._by_uid:
            advice = f"; give {_SHORTEST_PREFIX} or more of a uid's characters" * (
                len(self._name) < _SHORTEST_PREFIX
            )
            raise SettingsError(f"{place}: no alert has the uid or flow_id {quoted(self._name)}{advice}")
        if len(self._by_uid) > 1:
            uids = ", ".join(self._by_uid)
            raise SettingsError(f"{place}: several uids start with {quoted(self._name)}, such as {uids}")
        return next(iter(self._by_uid.values()))


def find_in_log(path: Path, name: str) -> Incident:
    search = Search(name)
    for incident in AlertLog.with_rotated(path).incidents(search.may_concern):
        search.add(incident)
    return search.result(str(path))
