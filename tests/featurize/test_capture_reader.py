import gzip
import os
import random
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import pytest

from featurize.capture import CaptureReader
from tests.support.command import SCAN
from tests.support.frames import read
from tools.fuzz.containers import SECOND, Frame, frames_of, pcap, pcapng
from tools.fuzz.traffic import START


def numbered(times, tag=b"", size=0):
    return [
        Frame(START + 1000 * time, (b"%s%d" % (tag, index)).ljust(size)) for index, time in enumerate(times)
    ]


def save(folder, **captures):
    for name, frames in captures.items():
        (folder / name).write_bytes(pcap(frames))
    return [folder / name for name in captures]


def test_rotated_pieces_give_the_whole_whatever_their_names_and_formats(tmp_path):
    rng = random.Random(5)
    whole = numbered(index // 3 for index in range(1000))
    writers = [pcap, pcapng, lambda frames: gzip.compress(pcap(frames))]
    for start in range(0, len(whole), 20):
        (tmp_path / f"{rng.random()}").write_bytes(rng.choice(writers)(whole[start : start + 20]))
    assert read(tmp_path) == (whole, [], [])


def test_files_that_start_together_go_by_the_numbers_in_their_names(tmp_path):
    whole = numbered([0] * 12)
    save(tmp_path, **{f"trace{index or ''}": [frame] for index, frame in enumerate(whole)})
    assert read(tmp_path)[0] == whole


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_files_interleave_stably(tmp_path, seed):
    rng = random.Random(seed)
    captures = {}
    for name in "abcde":
        start = rng.randrange(50)
        times = sorted(start + rng.randrange(30) for _ in range(rng.randrange(1, 80)))
        captures[name] = numbered(times, name.encode())
    by_start = sorted(captures.values(), key=lambda frames: frames[0].time)
    expected = sorted((frame for frames in by_start for frame in frames), key=lambda frame: frame.time)
    assert read(*save(tmp_path, **captures), batch_frames=rng.choice([1, 5, 1000]))[0] == expected


@pytest.mark.parametrize("batch_frames", [1, 2, 1000])
@pytest.mark.parametrize("wild_at", [0, 1])
def test_one_wild_time_does_not_hold_back_its_file(tmp_path, batch_frames, wild_at):
    first, second = numbered([0, 1, 3, 2], b"a"), numbered([4, 5], b"b")
    first[wild_at] = first[wild_at]._replace(time=START + 10**8 * SECOND)
    assert read(*save(tmp_path, b=second, a=first), batch_frames=batch_frames)[0] == first + second


def test_files_larger_than_one_read_merge_and_report_progress(tmp_path):
    even, odd = numbered(range(0, 9000, 2), b"e", 1400), numbered(range(1, 9000, 2), b"o", 1400)
    capture = CaptureReader(save(tmp_path, even=even, odd=odd))
    progress, batches = zip(*((capture.bytes_read, batch) for batch in capture), strict=True)
    assert frames_of(batches) == sorted(even + odd)
    assert list(progress) == sorted(progress)
    assert progress[0] < capture.bytes_read == capture.total_bytes


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts descriptors in /proc")
@pytest.mark.parametrize("overlap", [0, 1000])
def test_a_large_folder_holds_few_descriptors(tmp_path, overlap):
    save(tmp_path, **{str(index): numbered([index, index + overlap]) for index in range(300)})

    def descriptors():
        return len(list(Path("/proc/self/fd").iterdir()))

    before = descriptors()
    held = [descriptors() - before for batch in CaptureReader([tmp_path]) for _ in batch.frames[:1]]
    assert max(held) <= 2


def test_bad_files_are_named_and_the_others_read(tmp_path):
    frames = numbered(range(4))
    save(tmp_path, a=frames[:2], z=frames[2:])
    (tmp_path / "bad\x1b\n.pcap").write_bytes(b"not packets")
    (tmp_path / "labels.csv").write_bytes(b"class\n")
    (tmp_path / "just-created.pcap").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    found, errors, warnings = read(tmp_path, tmp_path / "missing.pcap", tmp_path / "a")
    assert found == frames
    assert errors == [
        f"{tmp_path}/missing.pcap: No such file or directory",
        f"{tmp_path}/bad\\x1b\\n.pcap: not a pcap or pcapng capture",
    ]
    assert warnings == [
        f"{tmp_path}/a: given more than once; read once",
        f"{tmp_path}/just-created.pcap: empty, so not a capture",
        f"{tmp_path}/labels.csv: not a pcap or pcapng capture",
    ]


def test_a_folder_without_captures_is_an_error(tmp_path):
    assert read(tmp_path) == ([], [f"{tmp_path}: the folder holds no files"], [])
    (tmp_path / "notes.txt").write_text("nothing")
    assert read(tmp_path) == ([], [f"{tmp_path}/notes.txt: not a pcap or pcapng capture"], [])


def test_a_file_that_shrinks_while_it_is_read_ends_with_a_warning(tmp_path):
    frames = numbered(range(6000), size=1400)
    (path,) = save(tmp_path, a=frames)
    capture = CaptureReader([path])
    batches = iter(capture)
    first = next(batches)
    os.truncate(path, 0)
    assert frames_of([first, *batches]) == frames[: len(first.frames)]
    assert "cut off" in capture.warnings[0]


def test_a_pipe_gives_its_frames_before_it_ends(tmp_path):
    frames = numbered(range(5))
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "pipe").open("r+b", buffering=0) as pipe:
        capture = CaptureReader([tmp_path / "pipe"])
        batches = iter(capture)
        pipe.write(pcap(frames)[:-3])
        assert frames_of([next(batches)]) == frames[:-1]
        pipe.write(pcap(frames)[-3:])
        assert frames_of([next(batches)]) == frames[-1:]
    assert (list(batches), capture.errors, capture.warnings, capture.total_bytes) == ([], [], [], None)


def test_a_compressed_pipe_merges_with_a_file(tmp_path):
    even, odd = numbered(range(0, 8000, 2), b"e", 1400), numbered(range(1, 100, 2), b"o")
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[gzip.compress(pcapng(even))]).start()
    assert read(*save(tmp_path, odd=odd), tmp_path / "pipe") == (sorted(even + odd), [], [])


def test_a_compressed_pipe_holds_nothing_back(tmp_path):
    frames, packer = numbered(range(30), size=100), zlib.compressobj(wbits=31)
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "pipe").open("r+b", buffering=0) as pipe:
        pipe.write(packer.compress(pcap(frames)) + packer.flush(zlib.Z_SYNC_FLUSH))
        assert frames_of([next(iter(CaptureReader([tmp_path / "pipe"])))]) == frames


def test_reading_a_file_needs_no_module_that_only_unix_has():
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
from agent.cli.main import run
sys.exit(run(["--pcap", "{SCAN}"]))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_folder_on_standard_input_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "dup", lambda _: os.open(tmp_path, os.O_RDONLY))
    assert read("-") == ([], ["standard input: Is a directory"], [])


def test_a_program_can_stop_while_standard_input_is_still_open():
    program = "from featurize.capture import CaptureReader; print(len(next(iter(CaptureReader('-'))).frames))"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-c", program], bufsize=0, **pipes) as process:
        process.stdin.write(pcap(numbered(range(5))))
        assert (process.wait(60), process.stdout.read()) == (0, b"5\n")
