"""What is fuzzed. Each target makes one case from a random generator, checks it, and counts its inputs."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from random import Random

import numpy as np
from xopen import zstd

from agent.outputs.state_file import restore_state, save_state
from featurize.capture import CaptureReader
from featurize.decode import Decoder
from featurize.flows import Extractor
from featurize.flows.skew import Aligner
from featurize.packets import FrameBatch, PacketBatch
from featurize.schema import SNAPSHOT
from models.errors import ModelError
from models.explain import explain
from models.model_file import load_model
from tools.fuzz.containers import CONTAINERS, SECOND, Frame, frame_batch, frames_of
from tools.fuzz.mutate import mutate_bytes, mutate_frame, mutate_json
from tools.fuzz.traffic import START, fragment_storm, logins, mixed_traffic, other_protocols
from tools.fuzz.wrappings import WRAPPINGS, wrap

_PROJECT = Path(__file__).parents[2]
_FRAMES_PER_CASE = 2000
_FRAMES_TO_CUT, _LONGEST_CUT = 12, 400
_ZIP_DIRECTORY_BYTES = 450
_COMPRESSORS: list[Callable[[bytes], bytes]] = [
    partial(gzip.compress, mtime=0),
    partial(bz2.compress, compresslevel=1),
    partial(lzma.compress, preset=0),
    zstd.compress,
]


def packets(rng: Random, folder: Path) -> int:
    """Mutated frames are accounted for, and give the same snapshots however they are batched."""
    frames = _traffic(rng, _FRAMES_PER_CASE, share_mutated=rng.choice((0.1, 0.5, 1)))
    size, capacity = rng.randrange(50, 500), rng.choice((8, 1000))
    whole = _extract([frame_batch(frames)], capacity)
    # With bytes between the frames, a read past the end of one would change the result.
    spaced = [part for frame in frames for part in (frame, frame._replace(data=b"\xa5\r\n", cut=0))]
    rows, data = frame_batch(spaced)
    rows = rows[::2].copy()
    parts = _extract((FrameBatch(rows[at : at + size], data) for at in range(0, len(rows), size)), capacity)
    assert whole.tolist() == parts.tolist(), (
        "the snapshots depend on batches or on bytes outside their frames"
    )
    return len(frames)


def cuts(rng: Random, folder: Path) -> int:
    """A run of frames is accounted for when cut at every length, by a snap length or without a word."""
    sample = rng.choice(rng.choice(_samples()))
    first = rng.randrange(len(sample))
    return cut_at_every_length(sample[max(first - _FRAMES_TO_CUT, 0) : first + _FRAMES_TO_CUT])


def cut_at_every_length(run: list[Frame]) -> int:
    """The run is repeated for each length, late enough for its connections to start afresh."""
    frames: list[Frame] = []
    for length in range(min(max(len(frame.data) for frame in run), _LONGEST_CUT) + 1):
        snapped = [frame.snapped(length) for frame in run]
        for version in (snapped, [frame._replace(cut=0) for frame in snapped]):
            time = (frames[-1].time if frames else START) + 4000 * SECOND
            frames += [frame._replace(time=time + 1000 * at) for at, frame in enumerate(version)]
    _extract([frame_batch(frames)], capacity=100)
    return len(frames)


def clocks(rng: Random, folder: Path) -> int:
    """Correcting two clocks, however they jump, changes nothing but the times and order of the packets."""
    frames = _traffic(rng, _FRAMES_PER_CASE, share_mutated=rng.choice((0, 0.1)))
    skew, size = round(rng.uniform(-12, 12) * SECOND), rng.randrange(1, 500)
    decoder, aligner = Decoder(), Aligner()
    aligner.look_ahead = rng.random() < 0.5
    taken: list[PacketBatch] = []
    given: list[PacketBatch] = []
    for at in range(0, len(frames), size):
        taken.append(decoder.decode(frame_batch(frames[at : at + size])))
        rows = taken[-1].packets
        rows["time"][rows["src_low"] > rows["dest_low"]] += skew
        given += aligner.feed(taken[-1])
    given += aligner.finish()
    assert _contents(given) == _contents(taken), "a packet was lost or altered"
    return len(frames)


def _contents(batches: Iterable[PacketBatch]) -> list[tuple[int, int, bytes]]:
    fields = ["src_low", "sequence", "payload_offset", "payload_captured"]
    return sorted(
        (source, sequence, data[offset : offset + size].tobytes())
        for rows, data in batches
        for source, sequence, offset, size in rows[fields].tolist()
    )


def files(rng: Random, folder: Path) -> int:
    """Mutated files give frames, or one line each that names the file."""
    paths = [folder / f"{number}.pcap" for number in range(rng.choice((1, 1, 3)))]
    for path in paths:
        content = rng.choice(list(CONTAINERS.values()))(_traffic(rng, rng.randrange(1, 12), share_mutated=0))
        if rng.random() < 0.2:
            content = rng.choice(_COMPRESSORS)(content)
        path.write_bytes(mutate_bytes(rng, content, content))
    reader = CaptureReader(paths, batch_frames=rng.choice((3, 1000)))
    batches = list(reader)
    for rows, data in batches:
        assert (rows["offset"] + rows["captured"] <= len(data)).all(), "a frame lies outside its batch"
    messages = reader.errors + reader.warnings
    assert batches or len(messages) == len(paths), "nothing was read, and nothing said"
    assert all(message.startswith(str(folder)) and message.isprintable() for message in messages), messages
    _extract(batches, capacity=8)
    return len(paths)


def models(rng: Random, folder: Path) -> int:
    """A mutated model file is refused in one line, or gives probabilities and explanations."""
    original = rng.choice(sorted(_PROJECT.glob("models/bundled/*.model"))).read_bytes()
    path = folder / "mutated.model"
    if rng.random() < 0.3:
        members, directory = original[:-_ZIP_DIRECTORY_BYTES], original[-_ZIP_DIRECTORY_BYTES:]
        path.write_bytes(members + mutate_bytes(rng, directory, directory))
    else:
        path.write_bytes(_with_mutated_member(rng, original))
    try:
        model = load_model(path)
    except ModelError as error:
        assert str(error).startswith(str(path)) and str(error).isprintable(), ascii(error)
    else:
        probabilities = model.probabilities(_sample_snapshots())
        assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-3), "the probabilities do not add up"
        explain(model, _sample_snapshots()[0], int(model.decide(probabilities)[0]))
    return 1


def states(rng: Random, folder: Path) -> int:
    """A mutated state file is used, or set aside in one line. Packets then pass as ever."""
    path, warnings = folder / "mutated.state", list[str]()
    state = dict(_sample_state())
    if rng.random() < 0.5:  # with a checksum that is right
        name = rng.choice(list(state))
        if rng.random() < 0.8:
            content = state[name].tobytes()
            mutated = mutate_bytes(rng, content, content).ljust(len(content), b"\xff")[: len(content)]
            state[name] = np.frombuffer(mutated, state[name].dtype).reshape(state[name].shape)
        else:
            state[name] = rng.choice([*state.values(), state[name][:0], state[name][1:], np.array(1)])
        save_state(path, state)
    else:
        save_state(path, state)
        path.write_bytes(mutate_bytes(rng, path.read_bytes(), path.read_bytes()))
    extractor = Extractor(100, batch_snapshots=256)
    restore_state(path, extractor.import_state, warnings.append)
    assert len(warnings) == (not path.exists()), "the file went without a word, or stayed in spite of one"
    assert all(line.startswith(str(path)) and line.isprintable() for line in warnings), warnings
    for aside in folder.glob("*.unusable-*"):
        aside.unlink()
    snapshots = _extract_with(extractor, [frame_batch(mixed_traffic())])
    numbers = (snapshots[name] for name in SNAPSHOT.names or () if SNAPSHOT[name].kind == "f")
    assert all(np.isfinite(column).all() for column in numbers), "a column is not a number"
    return 1


TARGETS: dict[str, Callable[[Random, Path], int]] = {
    "packets": packets,
    "cuts": cuts,
    "clocks": clocks,
    "files": files,
    "models": models,
    "states": states,
}


def _extract(batches: Iterable[FrameBatch], capacity: int) -> np.ndarray:
    return _extract_with(Extractor(capacity, batch_snapshots=256), batches)


def _extract_with(extractor: Extractor, batches: Iterable[FrameBatch]) -> np.ndarray:
    decoder = Decoder()
    found: list[np.ndarray] = []
    for batch in [*map(decoder.decode, batches), decoder.finish()]:
        rows = batch.packets
        assert (rows["payload_offset"] + rows["payload_captured"] <= len(batch.data)).all()
        assert (rows["payload_captured"] <= rows["payload_bytes"]).all()
        found += extractor.feed(batch)
    found += extractor.finish()
    assert decoder.packets == extractor.packets + sum(decoder.skipped.values()), "a frame is unaccounted for"
    snapshots = np.concatenate(found) if found else np.empty(0, SNAPSHOT)
    assert (snapshots["duration"] >= 0).all() and (snapshots["end"] >= snapshots["start"]).all(), (
        "time ran backwards"
    )
    return snapshots


def _traffic(rng: Random, count: int, share_mutated: float) -> list[Frame]:
    """Runs of consecutive frames from the samples, so that connections and datagrams get somewhere."""
    frames: list[Frame] = []
    time = START
    while len(frames) < count:
        sample = rng.choice(rng.choice(_samples()))
        first = rng.randrange(len(sample))
        run = sample[first : first + min(rng.randrange(1, 80), count - len(frames))]
        time += rng.choice((0, 0, 0, SECOND, 100 * SECOND))
        for frame in run:
            time += SECOND // 1000
            frame = Frame(time, *frame[1:])
            frames.append(
                mutate_frame(rng, frame, rng.choice(run)) if rng.random() < share_mutated else frame
            )
    return frames


@cache
def _samples() -> list[list[list[Frame]]]:
    """Groups of captures. Each group is drawn from equally often."""
    wrapped = [wrap(mixed_traffic(), name) for name in WRAPPINGS]
    recorded = [frames_of(CaptureReader([path])) for path in sorted(_PROJECT.glob("pcaps/*.pcap"))]
    return [wrapped, wrapped, [logins()], [fragment_storm(), other_protocols()], recorded]


@cache
def _sample_snapshots() -> np.ndarray:
    return _extract([frame_batch(mixed_traffic())], capacity=100)


@cache
def _sample_state() -> dict[str, np.ndarray]:
    extractor = Extractor(100)
    _extract_with(extractor, [frame_batch(mixed_traffic())])
    return extractor.export_state()


def _with_mutated_member(rng: Random, original: bytes) -> bytes:
    """Packed again, since a change to the archive's bytes would only fail its checksum."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(original)) as source, zipfile.ZipFile(packed, "w") as target:
        chosen = rng.choice([*source.namelist(), *["model.json"] * 10])
        for name in source.namelist():
            content = source.read(name)
            if name == chosen == "model.json" and rng.random() < 0.8:
                content = json.dumps(mutate_json(rng, json.loads(content))).encode()
            elif name == chosen:
                content = mutate_bytes(rng, content, content)
            target.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()
