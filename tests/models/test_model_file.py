import io
import json
import pickle
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest

from featurize.schema import FLAGS, SNAPSHOT
from models.errors import ModelError
from models.model_file import MAX_FILE_BYTES, load_model, model_bytes, save_model
from tests.support.learning import labelled_snapshots, small_model

STORED = Path(__file__).parent / "format-1.model"
SNAPSHOTS = labelled_snapshots(seed=1)[0]


def members():
    with zipfile.ZipFile(STORED) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def described(**changes):
    description = json.loads(members()["model.json"]) | changes
    return zipped(members() | {"model.json": json.dumps(description)})


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(ModelError) as caught:
        load_model(path)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


@pytest.mark.parametrize("method", ["b-svm", "ow-svm", "mc-svm"])
def test_a_saved_model_is_the_same_model(method, tmp_path):
    model = small_model(method)
    save_model(model, tmp_path / "site.model")
    loaded = load_model(tmp_path / "site.model")
    assert (loaded.name, loaded.method, loaded.inputs) == ("site.model", method, model.inputs)
    assert (loaded.card, loaded.fixed_costs) == (model.card, model.fixed_costs)
    assert np.array_equal(loaded.probabilities(SNAPSHOTS), model.probabilities(SNAPSHOTS))
    assert model_bytes(loaded) == model_bytes(model)


def test_a_stored_format_1_file_still_gives_its_probabilities():
    rows = np.zeros(2, SNAPSHOT)
    rows["count"], rows["src_bytes"], rows["diff_srv_rate"] = [5, 50], [400, 0], [0.1, 0.5]
    rows["flag"] = [FLAGS.index("SF"), FLAGS.index("S0")]
    expected = [[0.97356, 0.00836, 0.0008, 0.00498, 0.01229], [0.04202, 0.35313, 0.56333, 0.01965, 0.02188]]
    assert np.allclose(load_model(STORED).probabilities(rows), expected, rtol=0, atol=1e-4)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_is_named_and_never_run(protocol, tmp_path):
    assert "pickle" in refusal(tmp_path / "m", pickle.dumps(Trap(tmp_path / "ran"), protocol))
    assert not (tmp_path / "ran").exists()


def test_a_joblib_dump_is_a_pickle(tmp_path):
    joblib.dump(np.ones(3), tmp_path / "dump")
    assert "pickle" in refusal(tmp_path / "m", (tmp_path / "dump").read_bytes())


COUNT_INPUT = {"transform": "log", "column": "count", "low": 0, "high": 9, "weight": 1}
FAULTS = {
    "is empty": lambda: b"",
    "not an ids-agent model": lambda: b"class,src_ip\n",
    "it has no model.json": lambda: zipped({"other.txt": "text"}),
    "it has no slopes.f32": lambda: zipped({k: v for k, v in members().items() if k != "slopes.f32"}),
    "damaged": lambda: STORED.read_bytes()[:-100],
    "CRC": lambda: STORED.read_bytes().replace(b"b-svm", b"c-svm"),
    "is compressed": lambda: zipped(members(), zipfile.ZIP_DEFLATED),
    "recursion": lambda: zipped({"model.json": "[" * 100_000}),
    "16 MiB limit": lambda: STORED.read_bytes() + bytes(MAX_FILE_BYTES),
    "4 MiB limit": lambda: described(card={"note": "x" * (4 << 20)}),
    "format 3 is newer": lambda: described(version=3, inputs="of a new kind"),
    "unknown method": lambda: described(method="c-svm"),
    "gamma is nan": lambda: described(gamma=float("nan")),
    "'gamma' has the wrong type": lambda: described(gamma="1"),
    "two or more of": lambda: described(classes=["dos", "normal"]),
    "1,000,000,000,000 support vectors": lambda: described(vectors=10**12),
    "300 inputs": lambda: described(inputs=[COUNT_INPUT] * 300),
    "vectors.f32 does not have the shape": lambda: described(vectors=3),
    "'colour' is not a feature": lambda: described(inputs=[COUNT_INPUT | {"column": "colour"}] * 6),
    "lacks 'column'": lambda: described(inputs=[{"transform": "log"}] * 6),
    "not a cost matrix": lambda: described(method="mc-svm", fixed_costs=[[1]]),
    "not a number": lambda: zipped(members() | {"slopes.f32": np.full(10, np.nan, "<f4").tobytes()}),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_wrong_file_is_refused_with_the_cause(cause, tmp_path):
    assert cause in refusal(tmp_path / "m", FAULTS[cause]())


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(ModelError, match=r"kdd-99: no such model file \(bundled: default, kdd99\)"):
        load_model("kdd-99")
    with pytest.raises(ModelError, match="Is a directory"):
        load_model(tmp_path)


def mutated(content, random):
    changed = np.frombuffer(content, np.uint8).copy()
    places = random.integers(len(changed), size=random.integers(1, 4))
    changed[places] = random.integers(256, size=len(places))
    return changed.tobytes()


def test_any_damage_gives_a_refusal_or_sound_probabilities(tmp_path):
    random, files, refused = np.random.default_rng(0), members(), 0
    for trial in range(1000):
        name = random.choice(list(files))
        inside = zipped(files | {name: mutated(files[name], random)})
        (tmp_path / "m").write_bytes(inside if trial % 2 else mutated(STORED.read_bytes(), random))
        try:
            probabilities = load_model(tmp_path / "m").probabilities(SNAPSHOTS[::20])
        except ModelError:
            refused += 1
        else:
            assert (probabilities >= 0).all()
            assert np.allclose(probabilities.sum(axis=1), 1)
    assert 100 < refused < 900
