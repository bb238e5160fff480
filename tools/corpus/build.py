"""Writes the captures, their labels, and the lists that describe them."""

import csv
import itertools
from collections.abc import Iterator
from pathlib import Path

from tools.corpus.labelling import ALL_NORMAL, LABEL_COLUMNS, Label, address_of, stage, write_csv
from tools.corpus.public import excerpt, list_public, pick, read_packets
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.wire import SNAP_BYTES, WHOLE, Packet, in_order, write_pcap
from tools.corpus.transforms import TRANSFORMS
from tools.corpus.variants import ATTACKS, LARGE, ORDINARY, class_of

EPOCH = 1_700_000_000
MANIFEST_COLUMNS = ("capture", "labels", "group", "origin")
ATTACK_COLUMNS = ("capture", "class", "attacker", "victim", "start", "end", "parameters", "overlay")
_OVERLAID_SHARE = 0.35
_BAD_TAP_SHARE = 0.1
_LARGE_SHARE = 0.3
_TRANSFORMED_FILES, _TRANSFORMED_PACKETS = 4, 5000


class Builder:
    """Every capture has a seed of its own, made from its name, so adding a variant changes no other."""

    def __init__(self, data: Path, out: Path, seed: int) -> None:
        self._data, self._out, self._seed = data, out, seed
        self._public = list_public(data)
        self._sources = {
            group: list(captures)
            for group, captures in itertools.groupby(self._public, lambda capture: capture.group)
        }
        self.manifest: list[tuple[str, str, str, str]] = []
        self.attacks: list[tuple[str, ...]] = []
        self.packets = 0

    def steps(self, instances: int) -> Iterator[str]:
        """Builds everything, and yields each group's name as it begins."""
        self._list_public()
        self._list_lab()
        for group in ATTACKS:
            yield group
            for number in range(round(instances * _LARGE_SHARE) if group in LARGE else instances):
                self._attack(group, f"{group}-{number:02}")
        for group in ORDINARY:
            yield group
            for number in range(instances):
                self._ordinary(group, f"{group}-{number:02}")
            for transform in TRANSFORMS:
                self._ordinary(f"{group}+{transform}", f"{group}+{transform}")
        for group in self._sources:
            yield group
            self._transform_public(group)
        write_csv(self._out / "attacks.csv", ATTACK_COLUMNS, self.attacks)
        write_csv(self._out / "manifest.csv", MANIFEST_COLUMNS, self.manifest)

    def _write(self, name: str, group: str, packets: list[Packet], labels: list[Label], origin: str) -> None:
        if not packets:  # a one-way stream has no replies to keep
            return
        whole = group.startswith(("u2r", "normal-shell"))
        write_pcap(self._out / f"{name}.pcap", packets, EPOCH, WHOLE if whole else SNAP_BYTES)
        self._list(f"{name}.pcap", name, group, labels, origin)
        self.packets += len(packets)

    def _list(self, capture: str, name: str, group: str, labels: list[Label], origin: str) -> None:
        write_csv(self._out / f"{name}.labels.csv", LABEL_COLUMNS, labels)
        self.manifest.append((capture, f"{name}.labels.csv", group, origin))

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
                self.attacks.append((capture, row["class"], row["src_ip"], "", "", "", name, ""))
            self._list(capture, name, name, labels, "recorded between test hosts")

    def _ordinary(self, group: str, name: str) -> None:
        variant, _, transform = group.partition("+")
        scene = Scene(f"{self._seed}/{name}")
        ORDINARY[variant](scene)
        packets = in_order(scene.packets)
        if transform:
            packets = TRANSFORMS[transform](packets, scene.dice)
        self._write(name, group, packets, [ALL_NORMAL], "generated")

    def _attack(self, group: str, name: str) -> None:
        dice, kind = Dice(f"{self._seed}/{name}/setting"), class_of(group)
        background, overlay, origin = [], "", "generated"
        if dice.chance(_OVERLAID_SHARE):
            public = pick(dice, dice.choice(list(self._sources.values())))
            background = excerpt(dice, read_packets(self._data / public.file))
            overlay, origin = public.group, f"generated over {public.origin}"
        # Only hosts that both send and receive: no broadcast or multicast address.
        residents = {packet.src for packet in background} & {packet.dest for packet in background}
        scene = Scene(f"{self._seed}/{name}", residents=sorted(residents))
        attack = ATTACKS[group](scene)
        start, end, labels = stage(scene, attack, kind, background)
        packets, words = in_order(scene.packets), attack.parameters
        if kind != "u2r" and dice.chance(_BAD_TAP_SHARE):  # one lost packet could hide the root prompt
            transform = dice.choice(("duplicated", "lossy"))
            packets, words = TRANSFORMS[transform](packets, dice), f"{words}; {transform}"
        self._write(name, group, packets, labels, origin)
        parties = address_of(attack.attacker), address_of(attack.victim)
        times = f"{EPOCH + start:.6f}", f"{EPOCH + end:.6f}"
        self.attacks.append((f"{name}.pcap", kind, *parties, *times, words, overlay))

    def _transform_public(self, source: str) -> None:
        for transform, apply in TRANSFORMS.items():
            group = f"{source}+{transform}"
            dice = Dice(f"{self._seed}/{group}")
            captures = sorted({pick(dice, self._sources[source]) for _ in range(_TRANSFORMED_FILES)})
            for number, capture in enumerate(captures):
                packets = read_packets(self._data / capture.file)[:_TRANSFORMED_PACKETS]
                moved = [packet._replace(time=packet.time - EPOCH) for packet in packets]
                self._write(f"{group}-{number:02}", group, apply(moved, dice), [ALL_NORMAL], capture.origin)
