import gzip
import os
import random
import struct

import pytest

from featurize.capture.live import follow
from featurize.capture.live.folder import Folder
from featurize.capture.live.progress import Progress
from featurize.errors import CaptureError
from featurize.schema import SECOND

HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)


def packets(numbers):
    """Each packet's number is its time in seconds."""
    return b"".join(struct.pack("<4I", number, 0, 60, 60) + number.to_bytes(60) for number in numbers)


def capture(numbers):
    return HEADER + packets(numbers)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def compress(path):
    """As gzip does it."""
    compressed, status = path.with_name(f"{path.name}.gz"), path.stat()
    compressed.write_bytes(gzip.compress(path.read_bytes()))
    os.utime(compressed, ns=(status.st_atime_ns, status.st_mtime_ns))
    path.unlink()


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(follow, "_SCAN_SECONDS", 0)
    monkeypatch.setattr(follow, "_REST_PER_SCAN", 0)
    monkeypatch.setattr(follow, "CHUNK_BYTES", 200)


class Reader:
    def __init__(self, folder, saved="{}"):
        self.follower = follow.FollowedFolder(Folder(folder), Progress(saved))

    def step(self):
        batch = self.follower.read()
        return (batch.frames["time"] // SECOND).tolist() if batch else []

    def catch_up(self):
        numbers, calm = [], 0
        while calm < 3:
            numbers += self.step()
            calm = 0 if self.follower.behind else calm + 1
        return numbers

    def restarted(self):
        self.follower.close()
        progress = self.follower.progress
        progress.settle(len(progress.unsettled))
        return Reader(self.follower.folder.path, progress.to_json())


def test_files_are_read_in_time_order_whatever_their_names(tmp_path):
    (tmp_path / "day").mkdir()
    (tmp_path / "ring0").write_bytes(capture([5, 6]))
    (tmp_path / "ring1").write_bytes(capture([1, 2]))
    (tmp_path / "day" / "old.gz").write_bytes(gzip.compress(capture([3, 4])))
    assert Reader(tmp_path).catch_up() == [1, 2, 3, 4, 5, 6]


def test_a_growing_file_is_read_as_each_packet_becomes_whole(tmp_path, caplog):
    reader, numbers = Reader(tmp_path), []
    for byte in capture([1, 2, 3]):
        append(tmp_path / "now.pcap", bytes([byte]))
        numbers += reader.catch_up()
    assert numbers == [1, 2, 3]
    assert not caplog.text


def test_the_end_of_a_file_comes_before_its_successor(tmp_path):
    (tmp_path / "a").write_bytes(capture([1]))
    reader = Reader(tmp_path)
    assert reader.catch_up() == [1]
    append(tmp_path / "a", packets([2]))
    (tmp_path / "b").write_bytes(capture([3]))
    compress(tmp_path / "a")
    assert reader.catch_up() == [2, 3]


def test_a_file_from_before_a_clock_step_is_not_skipped(tmp_path):
    (tmp_path / "a").write_bytes(capture([1000]))
    reader = Reader(tmp_path)
    reader.catch_up()
    (tmp_path / "b").write_bytes(capture([5]))
    assert reader.restarted().catch_up() == [5]


def test_captures_that_begin_alike_are_told_apart(tmp_path):
    (tmp_path / "a").write_bytes(capture([1, 2]))
    (tmp_path / "b").write_bytes(capture([1, 3]))
    assert Reader(tmp_path).catch_up() == [1, 2, 1, 3]


def test_a_compressed_file_that_arrives_in_pieces_is_read_once(tmp_path):
    whole, reader, numbers = gzip.compress(capture(range(1, 200))), Reader(tmp_path), []
    for start in range(0, len(whole), 100):
        append(tmp_path / "a.pcap.gz", whole[start : start + 100])
        numbers += reader.catch_up()
    assert numbers == list(range(1, 200))


def test_bad_files_are_reported_once_and_the_rest_is_read(tmp_path, caplog):
    (tmp_path / "notes.txt").write_text("nothing to see here")
    (tmp_path / "damaged").write_bytes(capture([1]) + b"\xff" * 40)
    (tmp_path / "cut").write_bytes(capture([2, 3])[:-5])
    (tmp_path / "good").write_bytes(capture([4]))
    os.mkfifo(tmp_path / "pipe")
    reader = Reader(tmp_path)
    assert reader.catch_up() == [1, 2, 4]
    assert reader.follower.folder.unreadable == 2
    for cause in ("notes.txt: not a pcap", "damaged: damaged at byte", "cut: the last packet is cut off"):
        assert caplog.text.count(cause) == 1


def test_files_that_are_lost_to_a_ring_are_reported(tmp_path, caplog):
    (tmp_path / "0").write_bytes(capture(range(1, 10)))
    (tmp_path / "1").write_bytes(capture([10]))
    reader = Reader(tmp_path)
    assert reader.step() == [1, 2]
    (tmp_path / "0").write_bytes(capture(range(11, 20)))
    (tmp_path / "1").write_bytes(capture([20]))
    assert reader.catch_up() == list(range(11, 21))
    assert "0: overwritten before it was read to the end" in caplog.text
    assert "1: gone before it was read" in caplog.text


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(CaptureError, match="absent: cannot follow: No such file"):
        Folder(tmp_path / "absent")


@pytest.mark.parametrize("seed", range(30))
def test_every_packet_is_read_once_through_rotation_compression_renaming_and_restarts(tmp_path, seed):
    chance, reader, numbers, written = random.Random(seed), Reader(tmp_path), [], 0
    for turn in range(12):
        path = tmp_path / f"ring{turn % 3}"
        if turn >= 3 and turn % 2:
            numbers += reader.catch_up()  # a ring that laps its reader loses packets
        path.write_bytes(HEADER)
        for _ in range(chance.randint(1, 3)):
            count = chance.randint(1, 6)
            append(path, packets(range(written + 1, written + count + 1)))
            written += count
            for _ in range(chance.randint(0, 4)):
                numbers += reader.step()
            if chance.random() < 0.2:
                reader = reader.restarted()
        chance.choice([compress, lambda path, turn=turn: path.rename(tmp_path / f"kept{turn}"), id])(path)
    assert numbers + reader.catch_up() == list(range(1, written + 1))
    assert reader.restarted().catch_up() == []
