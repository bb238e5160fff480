"""The labelled data that `train`, `evaluate` and `tune` read."""

from agent.datasets.arguments import add_source_arguments, list_sources, source_files
from agent.datasets.dataset import Dataset
from agent.datasets.loading import load_datasets
from agent.datasets.manifest import read_manifest
from agent.datasets.source import Source

__all__ = [
    "Dataset",
    "Source",
    "add_source_arguments",
    "list_sources",
    "load_datasets",
    "read_manifest",
    "source_files",
]
