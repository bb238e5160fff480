"""Digests of all that a capture's results depend on."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from agent.cli.messages import PROGRAM
from agent.cli.settings import Settings
from featurize.capture.inputs import find_inputs
from models.model_file import model_path


def settings_digest(settings: Settings) -> str:
    """Files count by their content, so a copy of the same costs under another name changes nothing."""
    asset_costs = dict.fromkeys(entry.costs for entry in settings.assets)
    files = (model_path(settings.model), settings.costs, settings.labels, *asset_costs)
    contents = [file and hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return _digest([version(PROGRAM), contents, replace(settings, model="", costs=None, labels=None)])


def capture_digest(capture: Path) -> str:
    """From the size and times of each file, since reading an archive would cost as much as scoring it."""
    problems: list[str] = []
    statuses = [(found.path, Path(found.path).stat()) for found in find_inputs(str(capture), problems.append)]
    return _digest([problems, [(path, at.st_size, at.st_mtime_ns, at.st_ctime_ns) for path, at in statuses]])


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
