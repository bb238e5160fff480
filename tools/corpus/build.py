"""Writes the captures, their labels, and the lists that describe them."""

import csv
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from joblib import Parallel, delayed

from tools.corpus.captures import Capture, attack_capture, ordinary_capture
from tools.corpus.labelling import ALL_NORMAL, Label, time_text, write_csv, write_labels
from tools.corpus.public import HELD_OUT, PublicCapture, excerpt, list_public, pick, read_packets
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.wire import write_pcap
from tools.corpus.transforms import KEEPING_ATTACKS, TRANSFORMS
from tools.corpus.variants import ATTACKS, LARGE, NOISY, ORDINARY

EPOCH = 1_700_000_000
MANIFEST_COLUMNS = ("capture", "labels", "group", "origin")
ATTACK_COLUMNS = (
    "capture",
    "class",
    "attacker",
    "victim",
    "start",
    "end",
    "parameters",
    "overlay",
    "variant",
)
_OVERLAID_SHARE = 0.3
_BAD_TAP_SHARE = 0.25
_MADE_OF_ANSWERS = ("reflection", "smurf", "disguised", "syn-ack")
_LARGE_SHARE = 0.4
_TRANSFORMED_FILES, _TRANSFORMED_PACKETS = 2, 4000


class Written(NamedTuple):
    manifest_row: tuple[str, ...]
    attack_rows: list[tuple[str, ...]]
    packets: int


class Writer(NamedTuple):
    """Makes one capture at a time, in any process. Each has a seed of its own, made from its name."""

    data: Path
    out: Path
    seed: int

    def ordinary(self, variant: str, name: str, tap: str) -> Written | None:
        return self._write(name, variant, tap, ordinary_capture(variant, f"{self.seed}/{name}", tap))

    def attack(self, variant: str, name: str, tap: str, under: PublicCapture | None) -> Written | None:
        seed = f"{self.seed}/{name}"
        if not under:
            return self._write(name, variant, tap, attack_capture(variant, seed, tap))
        background = excerpt(Dice(f"{seed}/excerpt"), read_packets(self.data / under.file))
        capture = attack_capture(variant, seed, tap, background)
        return self._write(name, variant, tap, capture, f"generated over {under.origin}", under.group)

    def public(self, source: PublicCapture, name: str, tap: str) -> Written | None:
        packets = read_packets(self.data / source.file)[:_TRANSFORMED_PACKETS]
        moved = [packet._replace(time=packet.time - packets[0].time) for packet in packets]
        capture = Capture(TRANSFORMS[tap](moved, Dice(f"{self.seed}/{name}")), [ALL_NORMAL])
        return self._write(name, source.group, tap, capture, source.origin)

    def _write(
        self, name: str, family: str, tap: str, capture: Capture, origin: str = "generated", overlay: str = ""
    ) -> Written | None:
        if not capture.packets:  # a one-way stream has no replies to keep
            return None
        file, labels = f"{name}.pcap", f"{name}.labels.csv"
        write_pcap(self.out / file, capture.packets, EPOCH)
        write_labels(self.out / labels, capture.labels, EPOCH)
        attacks: list[tuple[str, ...]] = []
        for act in capture.acts:
            times = time_text(act.start, EPOCH), time_text(act.end, EPOCH)
            words = act.attack.parameters
            attacks.append((file, act.kind, act.attacker, act.victim, *times, words, overlay, act.variant))
        group = f"{family}+{tap}" if tap else family
        return Written((file, labels, group, origin), attacks, len(capture.packets))


Job = Callable[[], Written | None]


class Builder:
    def __init__(self, data: Path, out: Path, seed: int) -> None:
        self._data, self._out, self._seed = data, out, seed
        self._writer = Writer(data, out, seed)
        self._public = list_public(data)
        self._sources = {
            group: list(captures)
            for group, captures in itertools.groupby(self._public, lambda capture: capture.group)
            if group not in HELD_OUT
        }
        self.manifest: list[tuple[str, ...]] = []
        self.attacks: list[tuple[str, ...]] = []
        self.packets = 0

    def steps(self, instances: int, processes: int) -> Iterator[str]:
        """Builds everything, and yields each capture's name when it is written."""
        self._list_public()
        self._list_lab()
        jobs = [*self._attack_jobs(instances), *self._ordinary_jobs(instances), *self._public_jobs()]
        for written in filter(
            None, Parallel(processes, return_as="generator")(delayed(job)() for job in jobs)
        ):
            self.manifest.append(written.manifest_row)
            self.attacks += written.attack_rows
            self.packets += written.packets
            yield written.manifest_row[0]
        write_csv(self._out / "attacks.csv", ATTACK_COLUMNS, self.attacks)
        write_csv(self._out / "manifest.csv", MANIFEST_COLUMNS, self.manifest)

    def _list_public(self) -> None:
        self.manifest += [capture.manifest_row(str(self._data)) for capture in self._public]
        portable = [capture.manifest_row("$DATA") for capture in self._public]
        write_csv(self._out / "public.csv", MANIFEST_COLUMNS, portable)

    def _list_lab(self) -> None:
        lab = self._data / "lab"
        with (lab / "truth.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            name, capture = "lab-" + row["capture"].split(".")[0], str(lab / row["capture"])
            labels = [ALL_NORMAL]
            if row["class"] != "normal":
                labels.append(Label(row["class"], row["src_ip"]))
                self.attacks.append((capture, row["class"], row["src_ip"], "", "", "", name, "", name))
            write_labels(self._out / f"{name}.labels.csv", labels, EPOCH)
            self.manifest.append((capture, f"{name}.labels.csv", name, "recorded between test hosts"))

    def _attack_jobs(self, instances: int) -> Iterator[Job]:
        for variant in ATTACKS:
            for number in range(_how_many(variant, instances)):
                name = f"{variant}-{number:02}"
                dice, under, tap = Dice(f"{self._seed}/{name}/setting"), None, ""
                if self._sources and variant not in NOISY and dice.chance(_OVERLAID_SHARE):
                    under = pick(dice, dice.choice(list(self._sources.values())))
                # One lost packet could hide a root prompt.
                if not variant.startswith("u2r") and dice.chance(_BAD_TAP_SHARE):
                    tap = dice.choice(KEEPING_ATTACKS)
                # Where the tap is blind to requests, an answer without one says nothing.
                if tap == "requests-only" and any(word in variant for word in _MADE_OF_ANSWERS):
                    tap = ""
                yield partial(self._writer.attack, variant, name, tap, under)

    def _ordinary_jobs(self, instances: int) -> Iterator[Job]:
        for variant in ORDINARY:
            count = _how_many(variant, instances)
            for number in range(count):
                yield partial(self._writer.ordinary, variant, f"{variant}-{number:02}", "")
            commonest, *others = TRANSFORMS
            drawn = Dice(f"{self._seed}/{variant}/taps").sample(others, min(count // 2, len(others)))
            for tap in (commonest, *drawn):
                yield partial(self._writer.ordinary, variant, f"{variant}+{tap}", tap)

    def _public_jobs(self) -> Iterator[Job]:
        for (source, captures), tap in itertools.product(self._sources.items(), TRANSFORMS):
            dice = Dice(f"{self._seed}/{source}+{tap}")
            for number, capture in enumerate(
                sorted({pick(dice, captures) for _ in range(_TRANSFORMED_FILES)})
            ):
                yield partial(self._writer.public, capture, f"{source}+{tap}-{number:02}", tap)


def _how_many(variant: str, instances: int) -> int:
    return round(instances * _LARGE_SHARE) if variant in LARGE else instances
