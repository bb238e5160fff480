"""The model file: a zip of one JSON document and raw float32 arrays. See docs/reference.md."""

import io
import json
import re
import zipfile
from dataclasses import asdict, replace
from math import comb, prod
from pathlib import Path
from typing import Any

import numpy as np

from models.bundled import BUNDLED
from models.classes import CLASSES
from models.costs import CostMatrix
from models.decision import MC_SVM, METHODS
from models.errors import CostError, ModelError
from models.model import Model
from models.svm.inputs import LARGEST_VALUE, Input, Linear, Log, OneOf
from models.svm.machine import Machine
from models.svm.parameters import KNOTS

FORMAT = "ids-agent model"
VERSION = 2
MAX_FILE_BYTES = 16 << 20
MAX_DESCRIPTION_BYTES = 4 << 20
MAX_VECTORS = 10_000
MAX_INPUTS = 256

_DESCRIPTION = "model.json"
_MACHINE_ARRAYS = ("vectors", "coefficients", "intercepts", "slopes", "offsets")
_TRANSFORMS: dict[str, type[Input]] = {"linear": Linear, "log": Log, "one_of": OneOf}
_FLOAT = np.dtype("<f4")
_ZIP_START = b"PK\x03\x04"
# Protocols 2 and later open with their number. Earlier ones open by naming a class, or with a container.
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n[pq(]|\([dl]p0\n|[]}]q\x00")


def model_path(name_or_path: str | Path) -> Path:
    """A bundled model's name wins over a file of that name, which `./default` reaches."""
    if name_or_path in BUNDLED:
        return Path(__file__).parent / "bundled" / f"{name_or_path}.model"
    return Path(name_or_path)


def load_model(name_or_path: str | Path) -> Model:
    """Read and check a model. Nothing in the file is ever run."""
    name = str(name_or_path) if name_or_path in BUNDLED else Path(name_or_path).name
    try:
        with model_path(name_or_path).open("rb") as file:
            return _parse(file.read(MAX_FILE_BYTES + 1), name)
    except FileNotFoundError:
        raise ModelError(f"{name_or_path}: no such model file (bundled: {', '.join(BUNDLED)})") from None
    except OSError as error:
        raise ModelError(f"{name_or_path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{name_or_path}: {error}") from None


def save_model(model: Model, path: str | Path) -> None:
    Path(path).write_bytes(model_bytes(model))


def model_bytes(model: Model) -> bytes:
    """The file's content, the same for the same model. Raises ModelError if it would not load again."""
    arrays = {name: getattr(model.machine, name) for name in _MACHINE_ARRAYS}
    arrays |= {"bends": model.machine.bends_by_pair, "typical": model.typical}
    members = {_DESCRIPTION: json.dumps(_describe(model), indent=1, allow_nan=False).encode()}
    members |= {f"{name}.f32": array.astype(_FLOAT).tobytes() for name, array in arrays.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)  # a bare ZipInfo carries no time of writing
    _parse(content.getvalue(), model.name)
    return content.getvalue()


def _describe(model: Model) -> dict[str, Any]:
    transforms = {kind: name for name, kind in _TRANSFORMS.items()}
    return {
        "format": FORMAT,
        "version": VERSION,
        "method": model.method,
        "classes": [CLASSES[index] for index in model.machine.classes],
        "gamma": model.machine.gamma,
        "vectors": len(model.machine.vectors),
        "inputs": [{"transform": transforms[type(each)]} | asdict(each) for each in model.inputs],
        "fixed_costs": model.fixed_costs.values.tolist() if model.fixed_costs else None,
        "card": model.card,
    }


def _parse(content: bytes, name: str) -> Model:
    if _PICKLE_START.match(content):
        raise ModelError("this is a Python pickle, which could run code; make a model with `ids-agent train`")
    if not content.startswith(_ZIP_START):
        raise ModelError("not an ids-agent model file" if content else "the model file is empty")
    if len(content) > MAX_FILE_BYTES:
        raise ModelError(f"larger than the {MAX_FILE_BYTES >> 20} MiB limit on a model file")
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        return _build(_description(archive), archive, name)
    except KeyError as error:
        raise ModelError(f"damaged model file: {_DESCRIPTION} lacks {error}") from None
    except (zipfile.BadZipFile, EOFError, RuntimeError, OverflowError, TypeError, ValueError) as error:
        raise ModelError(f"damaged model file: {str(error) or 'it ends early'}") from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise ModelError(f"not a complete ids-agent model file: it has no {name}")
    # Without compression, no member can take more memory than the file does.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _description(archive: zipfile.ZipFile) -> dict[str, Any]:
    text = _member(archive, _DESCRIPTION)
    if len(text) > MAX_DESCRIPTION_BYTES:
        raise ModelError(f"{_DESCRIPTION} is larger than the {MAX_DESCRIPTION_BYTES >> 20} MiB limit")
    description = json.loads(text)
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise ModelError("not an ids-agent model file")
    version = _typed(description, "version", int)
    if version > VERSION:
        raise ModelError(f"model format {version} is newer than this ids-agent reads ({VERSION}); upgrade it")
    if version < 1:
        raise ValueError(f"there is no format {version}")
    return description


def _build(description: dict[str, Any], archive: zipfile.ZipFile, name: str) -> Model:
    method, gamma = _typed(description, "method", str), _typed(description, "gamma", int, float)
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}")
    if not 0 < gamma <= LARGEST_VALUE:
        raise ValueError(f"gamma is {gamma}")
    classes = _classes(_typed(description, "classes", list))
    vectors = _count(_typed(description, "vectors", int), "support vectors", MAX_VECTORS)
    width = _count(len(_typed(description, "inputs", list)), "inputs", MAX_INPUTS)
    pairs = comb(len(classes), 2)
    shapes = ((vectors, width), (vectors, pairs), (pairs,), (pairs,), (pairs,))
    arrays = [_array(archive, *each) for each in zip(_MACHINE_ARRAYS, shapes, strict=True)]
    bends = _array(archive, "bends", (pairs, len(KNOTS))) if description["version"] > 1 else 0.0
    return Model(
        inputs=tuple(_input(entry) for entry in description["inputs"]),
        machine=replace(Machine(classes, gamma, *arrays), bends=bends),
        typical=_array(archive, "typical", (width,)),
        method=method,
        fixed_costs=_fixed_costs(description, name) if method == MC_SVM else None,
        card=_typed(description, "card", dict),
        name=name,
    )


def _typed(document: dict[str, Any], key: str, *kinds: type) -> Any:
    if type(document[key]) not in kinds:
        raise ValueError(f"{key!r} has the wrong type")
    return document[key]


def _count(count: int, what: str, limit: int) -> int:
    if not 0 < count <= limit:
        raise ModelError(f"the model has {count:,} {what}; the limit is 1 to {limit:,}")
    return count


def _classes(names: list[Any]) -> tuple[int, ...]:
    if len(names) < 2 or names != [name for name in CLASSES if name in names]:
        raise ValueError(f"the classes must be two or more of {', '.join(CLASSES)}, in that order")
    return tuple(CLASSES.index(name) for name in names)


def _array(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...]) -> np.ndarray:
    content = _member(archive, f"{name}.f32")
    if len(content) != prod(shape) * _FLOAT.itemsize:
        raise ValueError(f"{name}.f32 does not have the shape {shape}")
    array = np.frombuffer(content, _FLOAT).reshape(shape)
    if not (np.abs(array) <= LARGEST_VALUE).all():
        raise ValueError(f"{name}.f32 holds a value that is not a number or is out of range")
    return array


def _input(entry: Any) -> Input:
    if not isinstance(entry, dict) or _typed(entry, "transform", str) not in _TRANSFORMS:
        raise ValueError("an input has an unknown transform")
    column, weight = _typed(entry, "column", str), _typed(entry, "weight", int, float)
    kind = _TRANSFORMS[entry["transform"]]
    try:
        if issubclass(kind, OneOf):
            return kind(column, tuple(_typed(entry, "names", list)), weight)
        high, low = (_typed(entry, end, int, float) for end in ("high", "low"))
        return kind(column, high, weight, low, _typed(entry, "when", str) if "when" in entry else "")
    except ValueError as error:
        raise ModelError(f"the model has an input that this ids-agent cannot supply: {error}") from None


def _fixed_costs(description: dict[str, Any], name: str) -> CostMatrix:
    values = [[float(cost) for cost in row] for row in _typed(description, "fixed_costs", list)]
    try:
        return CostMatrix(np.array(values), f"fixed in {name}")
    except CostError:
        raise ValueError("'fixed_costs' is not a cost matrix") from None
