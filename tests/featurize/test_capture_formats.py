import bz2
import csv
import gzip
import lzma
import random
import struct
import tracemalloc

import pytest
from xopen import xopen

from featurize.capture import CaptureReader
from featurize.capture.pcapng import MAX_INTERFACES
from featurize.capture.stream import CaptureStream
from featurize.packets import NO_TIME
from tests.support.frames import decode_batches, read
from tools.fuzz.containers import (
    CONTAINERS,
    SECOND,
    Frame,
    block,
    frames_of,
    interface,
    packet_block,
    pcap,
    pcapng,
    section,
    simple_block,
)
from tools.fuzz.traffic import START

RNG = random.Random(4)
FRAMES = [Frame(START + 1000 * index, RNG.randbytes(index % 90), cut=index % 3) for index in range(1, 400)]
PCAPNG_START = section() + interface() + packet_block(FRAMES[0], FRAMES[0].time // 1000)


@pytest.fixture
def read_bytes(tmp_path):
    def read_bytes(content, name="x.pcap", **options):
        (tmp_path / name).write_bytes(content)
        return read(tmp_path / name, **options)

    return read_bytes


@pytest.mark.parametrize("batch_frames", [1, 7, 1000])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_frames(read_bytes, container, batch_frames):
    assert read_bytes(CONTAINERS[container](FRAMES), batch_frames=batch_frames) == (FRAMES, [], [])


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_stream_takes_any_pieces_and_resumes_at_any_batch(container):
    content = CONTAINERS[container](FRAMES[:30])
    stream, seen = CaptureStream("x"), []
    for at in range(0, len(content), 3):
        for batch in stream.feed(content[at : at + 3]):
            seen += frames_of([batch])
            rest = frames_of(CaptureStream("x", 4, resume_at=stream.position).feed(content))
            assert seen + rest == FRAMES[:30]
    assert (seen, stream.finish()) == (FRAMES[:30], None)


@pytest.mark.parametrize("resolution", [*range(20), *range(0x80, 0xC0)])
def test_every_time_resolution_is_exact(resolution):
    rate = 2 ** (resolution - 0x80) if resolution >= 0x80 else 10**resolution
    rng = random.Random(resolution)
    ticks = [rate - 1, *(rng.randrange(min(rate * 1000, 1 << 64)) for _ in range(50))]
    content = section() + interface(options={9: bytes([resolution]), 14: struct.pack("<q", START // SECOND)})
    content += b"".join(packet_block(FRAMES[0], tick) for tick in ticks)
    times = [frame.time for frame in frames_of(CaptureStream("x").feed(content))]
    assert times == [START + tick * SECOND // rate for tick in ticks]


def test_interfaces_may_differ_in_link_type(read_bytes):
    frames = [frame._replace(link_type=index % 3) for index, frame in enumerate(FRAMES)]
    assert read_bytes(pcapng(frames))[0] == frames


def test_a_missing_or_impossible_time_is_no_time(read_bytes):
    frame = Frame(NO_TIME, b"abcde")
    assert (
        read_bytes(section() + interface() + simple_block(frame) + packet_block(frame, 2**64 - 1))[0]
        == [frame] * 2
    )


def test_a_declared_frame_check_sequence_is_left_out(read_bytes):
    frame, with_fcs = Frame(START, b"frame"), Frame(START, b"frame+FCS")
    assert read_bytes(pcap([with_fcs], flags=0x24000000))[0] == [frame]
    for length in (4, 32):
        content = section() + interface(options={13: bytes([length])}) + packet_block(with_fcs, START // 1000)
        assert read_bytes(content)[0] == [frame]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compression_is_known_by_content_not_name(tmp_path, read_bytes, suffix):
    with xopen(tmp_path / f"real.{suffix}", "wb", threads=0) as file:
        file.write(pcap(FRAMES))
    assert read_bytes((tmp_path / f"real.{suffix}").read_bytes(), "plain.pcap") == (FRAMES, [], [])
    assert read_bytes(pcap(FRAMES), f"misnamed.{suffix}") == (FRAMES, [], [])


@pytest.mark.parametrize("container", ["pcap", "pcapng"])
@pytest.mark.parametrize("missing", [1, 30, 50])
def test_a_cut_off_last_packet_is_a_warning(read_bytes, container, missing):
    frames, errors, (warning,) = read_bytes(CONTAINERS[container](FRAMES)[:-missing])
    assert (frames, errors) == (FRAMES[:-1], [])
    assert warning.endswith("x.pcap: the last packet is cut off; read the 398 before it")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_cut_off_compressed_file_gives_all_that_can_be_decompressed(read_bytes, compress):
    frames, errors, (warning,) = read_bytes(compress(pcap([*FRAMES, FRAMES[0]])[:-1])[:-4])
    assert (frames, errors) == (FRAMES, [])
    assert "cut off" in warning


def test_a_zstd_file_cut_off_in_the_middle_gives_at_least_its_whole_blocks(tmp_path, read_bytes):
    frames = [Frame(START, RNG.randbytes(1000)) for _ in range(300)]
    with xopen(tmp_path / "x.zst", "wb", threads=0) as file:
        file.write(pcap(frames))
    found, errors, (_,) = read_bytes((tmp_path / "x.zst").read_bytes()[:-100])
    assert (found, errors) == (frames[: max(len(found), 257)], [])


def test_a_wrong_gzip_checksum_is_an_error_after_the_frames(read_bytes):
    frames, (error,), _ = read_bytes(gzip.compress(pcap(FRAMES))[:-8] + bytes(8))
    assert frames == FRAMES[:-1]
    assert "x.pcap: CRC check failed" in error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            pcap(FRAMES[:1]) + struct.pack("<4I", 1, 1, 2**32 - 1, 60),
            "more than the limit of 1,048,576 bytes",
        ),
        (pcap(FRAMES[:1]) + bytes(4096), "zeros in place of a packet"),
        (PCAPNG_START + struct.pack("<3I", 6, 2**32 - 4, 0), "more than the limit of 16,777,216 bytes"),
        (PCAPNG_START + struct.pack("<3I", 6, 0, 0), "impossible length"),
        (PCAPNG_START + struct.pack("<3I", 5, 12, 16), "impossible length"),
        (PCAPNG_START + block(6, bytes(8)), "impossible length"),
        (PCAPNG_START + block(6, struct.pack("<5I", 0, 0, 0, 9, 9)), "longer than its block"),
        (
            PCAPNG_START + packet_block(Frame(0, bytes(2**20 + 1)), 0),
            "more than the limit of 1,048,576 bytes",
        ),
        (PCAPNG_START + packet_block(FRAMES[0], 0, number=1), "interface that the file does not describe"),
        (PCAPNG_START + section() + simple_block(FRAMES[0]), "interface that the file does not describe"),
        (PCAPNG_START + interface() * MAX_INTERFACES, "more than the limit of 4,096 interfaces"),
        (PCAPNG_START + interface(options={9: b"\x7f"}), "impossible time resolution"),
        (PCAPNG_START + interface(options={14: b"\1"}), "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named_after_what_came_before_it_and_allocates_little(read_bytes, content, cause):
    read_bytes(content)  # loads the compiled code
    tracemalloc.start()
    frames, (error,), warnings = read_bytes(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (frames, warnings) == (FRAMES[:1], [])
    assert "x.pcap: damaged at byte" in error
    assert cause in error
    assert peak < 16 << 20


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty, so not a capture"),
        (b"a", "not a pcap or pcapng capture"),
        (b"start,end\n", "not a pcap or pcapng capture"),
        (gzip.compress(b"start,end\n"), "not a pcap or pcapng capture"),
        (pcap([])[:20], "cut off before the end of its file header"),
        (b"\x04\x22\x4d\x18 and so on", "lz4 is not supported"),
    ],
)
def test_what_is_not_a_capture_is_refused_with_the_cause(read_bytes, content, cause):
    frames, (error,), warnings = read_bytes(content)
    assert (frames, warnings) == ([], [])
    assert f"x.pcap: {cause}" in error


@pytest.mark.parametrize("container", ["pcap", "pcapng"])
def test_a_capture_without_packets_says_so(read_bytes, container):
    frames, errors, (warning,) = read_bytes(CONTAINERS[container]([]))
    assert (frames, errors) == ([], [])
    assert warning.endswith("x.pcap: the capture holds no packets")


def test_a_block_larger_than_one_read_is_passed_over(read_bytes):
    assert read_bytes(pcapng(FRAMES) + block(10, bytes(9 << 20)) + pcapng(FRAMES)) == (FRAMES * 2, [], [])


def test_public_captures_are_read_in_full(shared_data):
    with (shared_data / "SOURCES.tsv").open() as file:
        counts = {row["file"]: row["packets"] for row in csv.DictReader(file, delimiter="\t")}
    paths = [path for path in (shared_data / "formats").glob("*.*") if path.suffix != ".lz4"]
    assert len(paths) > 40
    for path in paths:
        reader = CaptureReader([path])
        decoded = decode_batches(reader)
        assert (reader.errors, reader.warnings) == ([], [])
        assert decoded.packets["frames"].sum() + sum(decoded.skipped.values()) == int(
            counts[f"formats/{path.name}"]
        )
        harmless = {"link_control", "other_ip_protocol", "incomplete_fragment", "duplicate"}
        assert set(decoded.skipped) <= harmless, path.name
        assert not decoded.packets["wrong_fragments"].any()
