"""The flags that name sources."""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from agent.cli.setting_values import file_name
from agent.datasets.manifest import read_manifest
from agent.datasets.source import KDD99_DOWNLOAD, Source, holds_records
from agent.errors import SettingsError

_FLAGS = (
    (
        "--data",
        "FILE",
        "+",
        f"KDD-99, NSL-KDD or records CSV; `{KDD99_DOWNLOAD}` downloads KDD-99's 10%% file",
    ),
    ("--pcap", "PATH", "+", "files or folders that are one capture; needs --labels"),
    ("--labels", "FILE", 1, "what the connections in the --pcap or --data before it really were"),
    ("--benign", "PATH", "+", "captures or records files of normal traffic, each PATH on its own"),
    ("--manifest", "FILE", "+", "a CSV of independent captures, with the columns capture, labels and group"),
)


class _Given(NamedTuple):
    flag: str
    values: tuple[str, ...]
    sources: list[Source]


class _KeepOrder(argparse.Action):
    """The order of the flags says which source each --labels belongs to."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, _: Any = None) -> None:
        flag, paths = self.option_strings[0], tuple(values)
        # A manifest is read here, and so only once: it may be a pipe.
        namespace.sources = [*namespace.sources, _Given(flag, paths, _sources_of(flag, paths))]


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("sources (they combine, and each may be repeated)")
    for flag, metavar, count, text in _FLAGS:
        group.add_argument(
            flag,
            metavar=metavar,
            nargs=count,
            help=text,
            type=file_name,
            action=_KeepOrder,
            dest="sources",
            default=[],
        )


def list_sources(args: argparse.Namespace) -> list[Source]:
    """The sources that the flags name, in order."""
    sources: list[Source] = []
    labellable = range(0)  # the positions of the sources from the latest --pcap or --data
    for flag, values, named in args.sources:
        if flag != "--labels":
            known = len(sources)
            sources += named
            labellable = range(known, len(sources)) if flag in ("--pcap", "--data") else labellable
            continue
        for position in labellable:
            if sources[position].labels:
                raise SettingsError(f"{sources[position].name}: --labels is given twice")
            sources[position] = replace(sources[position], labels=Path(values[0]))
    if not sources:
        raise SettingsError("no data: give --data, --pcap with --labels, --benign or --manifest")
    return _share_labels(sources, args.sources)


def source_files(args: argparse.Namespace) -> Iterator[str | Path]:
    """Every file or folder that the sources read, none of which an output may replace."""
    for given in args.sources:
        yield from given.values
    for source in list_sources(args):
        yield from source.paths
        if source.labels:
            yield source.labels


def _sources_of(flag: str, values: tuple[str, ...]) -> list[Source]:
    if flag == "--labels":
        return []
    if flag == "--manifest":
        return [source for path in values for source in read_manifest(path)]
    if flag == "--pcap":
        return [Source(values)]
    if flag == "--data":
        return [Source((path,), is_capture=False) for path in values]
    return [source for path in values for source in _benign_sources(path)]


def _benign_sources(path: str) -> list[Source]:
    """A folder is one capture, unless it holds nothing but records files."""
    files = [path]
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        files = sorted(str(each) for each in Path(path).glob("[!.]*"))
    if files and all(map(holds_records, files)):
        return [Source((each,), is_capture=False, all_normal=True) for each in files]
    return [Source((path,), all_normal=True)]


def _share_labels(sources: list[Source], flags: list[_Given]) -> list[Source]:
    """A single --labels, wherever it stands, also serves every source that has no classes otherwise."""
    files = [Path(given.values[0]) for given in flags if given.flag == "--labels"]
    order = [given.flag for given in flags if given.flag in ("--labels", "--pcap", "--data")]
    labels_lead = order[:1] == ["--labels"]
    if labels_lead and (len(files) > 1 or len(order) == 1):
        raise SettingsError(f"{files[0]}: put each --labels after the --pcap or --data that it describes")
    shared = files[0] if len(files) == 1 else None
    for position, source in enumerate(sources):
        if source.labels or source.all_normal:
            continue
        if source.is_capture and shared is None:
            raise SettingsError(f"{source.name}: add --labels FILE, or use --benign if all of it is normal")
        if source.is_capture or (labels_lead and "--pcap" not in order):
            sources[position] = replace(source, labels=shared)
        else:
            sources[position] = replace(source, spare_labels=shared)
    return sources
