import bz2
import csv
import gzip
import lzma
import os
import random
import struct
import threading
import tracemalloc

import pytest
from xopen import xopen, zstd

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


def checked_zstd(content):
    return zstd.compress(content, options={zstd.CompressionParameter.checksum_flag: 1})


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
    assert (seen, stream.finish()) == (FRAMES[:30], [])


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


def test_a_declared_frame_check_sequence_is_left_out_of_the_length(read_bytes):
    frame, with_fcs = Frame(START, b"frame+FCS", cut=-4), Frame(START, b"frame+FCS")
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


@pytest.fixture(params=["file", "pipe"])
def read_either_way(request, tmp_path, read_bytes):
    def read_piped(content):
        os.mkfifo(tmp_path / "x.pcap")
        threading.Thread(target=(tmp_path / "x.pcap").write_bytes, args=[content]).start()
        return read(tmp_path / "x.pcap")

    return read_bytes if request.param == "file" else read_piped


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, checked_zstd])
def test_a_compressed_file_without_its_end_is_an_error_after_all_that_it_holds(read_either_way, compress):
    frames, (error,), warnings = read_either_way(compress(pcap(FRAMES))[:-3])
    assert (frames, warnings) == (FRAMES, [])
    assert "x.pcap: the compressed data is cut short; read the 399 packets" in error


@pytest.mark.parametrize("compress", [gzip.compress, checked_zstd])
def test_a_whole_compressed_file_of_a_cut_off_capture_is_only_a_warning(read_either_way, compress):
    frames, errors, (warning,) = read_either_way(compress(pcap(FRAMES)[:-1]))
    assert (frames, errors) == (FRAMES[:-1], [])
    assert "cut off" in warning


def test_a_zstd_file_cut_off_in_the_middle_gives_at_least_its_whole_blocks(read_bytes):
    frames = [Frame(START, RNG.randbytes(1000)) for _ in range(300)]
    found, (_,), _ = read_bytes(zstd.compress(pcap(frames))[:-100])
    assert found == frames[: max(len(found), 257)]


@pytest.mark.parametrize(("compress", "trailer"), [(gzip.compress, 8), (checked_zstd, 4)])
def test_a_wrong_checksum_is_an_error_after_every_frame(read_either_way, compress, trailer):
    frames, (error,), _ = read_either_way(compress(pcap(FRAMES))[:-trailer] + bytes(trailer))
    assert frames == FRAMES
    assert "x.pcap: the compressed data is damaged" in error


def test_damage_amid_compressed_data_loses_nothing_before_it(read_bytes):
    content = gzip.compress(pcap(FRAMES))[:-8] + bytes(8) + gzip.compress(pcap(FRAMES))
    frames, (error,), _ = read_bytes(content)
    assert frames == FRAMES and "damaged" in error


@pytest.mark.parametrize("magic", [0x184D2A50, 0x184D2A5F])
def test_zstd_may_hold_skippable_frames_anywhere(read_either_way, magic):
    whole, skippable = pcap(FRAMES), struct.pack("<3I", magic, 4, 0)
    content = b"".join(skippable + zstd.compress(part) for part in (whole[:999], whole[999:])) + skippable
    assert read_either_way(content) == (FRAMES, [], [])


def test_a_large_compressed_file_of_several_padded_members_is_read_whole(read_bytes):
    frames = [Frame(START + 1000 * index, index.to_bytes(1400)) for index in range(6000)]
    assert read_bytes((gzip.compress(pcap(frames), 1) + bytes(700)) * 3) == (frames * 3, [], [])


@pytest.mark.parametrize(
    ("magic", "minor", "layout"),
    [
        (0xA1B2C3D4, 4, "<4I8x"),  # Red Hat 6.1
        (0xA1B2C3D4, 4, "<4I4x"),  # Nokia
        (0xA1B2CD34, 4, "<4I12x"),  # SuSE 6.3
        (0xA1B2C3D4, 2, "<4I"),  # the two lengths change places
    ],
)
def test_an_old_dialect_is_refused_with_the_way_to_convert_it(read_bytes, magic, minor, layout):
    lengths = (1514, 96) if minor == 2 else (96, 1514)
    record = struct.pack(layout, 950_000_000, 5000, *lengths) + b"p" * 96
    _, (error,), _ = read_bytes(struct.pack("<IHH8xII", magic, 2, minor, 96, 1) + record * 5)
    assert "`editcap -F pcap` converts it" in error


def test_an_unknown_link_type_is_an_error_unless_other_packets_can_be_decoded(read_bytes):
    usb = [frame._replace(link_type=220) for frame in FRAMES]
    frames, (error,), _ = read_bytes(pcap(usb))
    assert frames == usb and "x.pcap: unknown link type 220, so no packet" in error
    _, errors, (warning,) = read_bytes(pcapng(usb[:5] + FRAMES))
    assert not errors and "x.pcap: unknown link type 220 in 5 of its packets" in warning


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
