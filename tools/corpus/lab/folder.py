"""The folder of recordings. Its lists are true at every moment, so it can be read while it fills."""

import csv
import gzip
import os
from collections.abc import Iterable
from pathlib import Path
from threading import Lock

from tools.corpus.build import ATTACK_COLUMNS, MANIFEST_COLUMNS
from tools.corpus.lab.connections import PCAP_HEADER_BYTES, pack_frame, read_frames
from tools.corpus.lab.editing import edit
from tools.corpus.lab.labels import LABEL_COLUMNS, Row, attack_rows, label_rows
from tools.corpus.lab.scenarios import Scenario
from tools.corpus.labelling import write_csv


class Folder:
    def __init__(self, path: Path, scenarios: list[Scenario]) -> None:
        self._path, self._scenarios, self._lock = path, scenarios, Lock()
        (path / "logs").mkdir(parents=True, exist_ok=True)

    def log(self, scenario: Scenario) -> Path:
        return self._path / "logs" / f"{scenario.name}.log"

    def has(self, scenario: Scenario) -> bool:
        return self._capture(scenario).exists() and self._attacks(scenario).exists()

    def add(self, scenario: Scenario, pcap: bytes, marks: list[list[float]]) -> None:
        steps, honest = edit(scenario, list(read_frames(pcap)), marks)
        capture = self._capture(scenario)
        _replace_csv(self._labels(scenario), LABEL_COLUMNS, list(label_rows(scenario, steps)))
        frames = [frame for connections in (*steps, honest) for each in connections for frame in each.frames]
        frames.sort(key=lambda frame: frame.time)
        capture.write_bytes(gzip.compress(pcap[:PCAP_HEADER_BYTES] + b"".join(map(pack_frame, frames)), 3))
        # Last, since it marks the recording as whole.
        _replace_csv(self._attacks(scenario), ATTACK_COLUMNS, attack_rows(scenario, steps, capture.name))
        self.write_lists()

    def write_lists(self) -> None:
        with self._lock:
            manifest, attacks = [], []
            for each in filter(self.has, self._scenarios):
                names = self._capture(each).name, self._labels(each).name
                manifest.append((*names, each.group, "recorded by corpus.lab"))
                with self._attacks(each).open(newline="") as file:
                    attacks += [tuple(row) for row in csv.reader(file)][1:]
            _replace_csv(self._path / "attacks.csv", ATTACK_COLUMNS, attacks)
            _replace_csv(self._path / "manifest.csv", MANIFEST_COLUMNS, manifest)

    def _capture(self, scenario: Scenario) -> Path:
        return self._path / f"{scenario.name}.pcap.gz"

    def _labels(self, scenario: Scenario) -> Path:
        return self._path / f"{scenario.name}.labels.csv"

    def _attacks(self, scenario: Scenario) -> Path:
        return self._path / f"{scenario.name}.attacks.csv"


def _replace_csv(path: Path, columns: Row, rows: Iterable[Row]) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    write_csv(partial, columns, rows)
    partial.replace(path)
