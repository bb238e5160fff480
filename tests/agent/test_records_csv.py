"""The compiled formatter against Python's own."""

import csv
import io
from decimal import Decimal
from ipaddress import ip_address

import numpy as np
import pytest

from agent.alerting.networks import address_text
from agent.outputs.records import RecordFormat
from featurize.schema import RECORD_COLUMNS, SECOND, SNAPSHOT, Kind
from models.classes import CLASSES

ROWS = 2500


def random_values(column, random):
    if column.kind is Kind.ADDRESS:
        groups = random.integers(0, 1 << random.integers(1, 17, (ROWS, 8))) * (random.random((ROWS, 8)) < 0.5)
        groups[::3, :6] = [0, 0, 0, 0, 0, 0xFFFF]
        return groups.astype(">u2").view(">u8").astype("u8").view(column.dtype).ravel()
    if column.kind is Kind.CATEGORY:
        return random.integers(0, len(column.names), ROWS)
    if column.kind is Kind.RATE:
        return random.integers(0, 101, ROWS) / 100
    if column.kind is Kind.SECONDS:
        return random.integers(0, 10 ** random.integers(0, 15, ROWS)) / SECOND
    largest = np.iinfo(column.dtype).max
    values = np.full(ROWS, largest, column.dtype) >> random.integers(
        0, 8 * column.dtype.itemsize + 1, ROWS
    ).astype(column.dtype)
    return values * random.choice([-1, 1], ROWS) if column.kind is Kind.TIME else values


def is_faithful(column, value, text):
    if column.kind is Kind.ADDRESS:
        return text == address_text(*value) == str(ip_address(text))
    if column.kind is Kind.TIME:
        return Decimal(text) * SECOND == value
    if column.kind is Kind.SECONDS:
        return float(text) == value
    if column.kind is Kind.RATE:
        return text == f"{value:.2f}"
    return text == (column.names[value] if column.names else str(value))


@pytest.fixture(scope="module")
def snapshots():
    random = np.random.default_rng(0)
    rows = np.zeros(ROWS, SNAPSHOT)
    for column in RECORD_COLUMNS:
        rows[column.name] = random_values(column, random)
    rows["final"] = random.random(ROWS) < 0.9
    return rows


def parse(record_format, *arrays):
    text = record_format.header + b"".join(bytes(part) for part, _ in record_format.lines(*arrays))
    return list(csv.DictReader(io.StringIO(text.decode())))


def test_every_column_reads_back_exactly(snapshots):
    rows = parse(RecordFormat(), snapshots)
    for column in RECORD_COLUMNS:
        pairs = zip(
            snapshots[column.name][snapshots["final"]].tolist(),
            [row[column.name] for row in rows],
            strict=True,
        )
        assert [pair for pair in pairs if not is_faithful(column, *pair)] == [], column.name


def test_scores_read_back_exactly(snapshots):
    random = np.random.default_rng(1)
    probabilities = (10 ** -random.uniform(0, random.choice([1, 46], (ROWS, 1)), (ROWS, 5))).astype(
        np.float32
    )
    probabilities[:50] = [0, 1, 0.1, 0.01, np.nextafter(np.float32(1), np.float32(0))]
    verdicts = random.integers(0, len(CLASSES), ROWS, np.uint8)
    rows, final = parse(RecordFormat(scored=True), snapshots, verdicts, probabilities), snapshots["final"]
    assert [row["verdict"] for row in rows] == [CLASSES[verdict] for verdict in verdicts[final]]
    read_back = np.array([[float(row[f"p_{name}"]) for name in CLASSES] for row in rows], np.float32)
    assert np.array_equal(read_back, probabilities[final])
