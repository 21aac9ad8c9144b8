import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.typing import NDArray

from napari_texture_annotate import InputError
from napari_texture_annotate.project.storage import archive, encoding


@dataclass(frozen=True, eq=False)
class Tree:
    names: Mapping[str, frozenset[str]]
    planes: Mapping[str, NDArray]
    weights: Mapping[str, float]
    children: tuple["Tree", ...] = ()


SMALL = Tree({"name": frozenset("a")}, {"a": np.arange(5000)}, {"b": 0.5})
texts = st.text(max_size=6).filter(lambda text: not text.startswith("$"))


def write(path, kind, value):
    archive.write_encoded(path, kind, encoding.Encoder().encode(value), durable=False)


def read(path, kind):
    with archive.checking(path, kind), archive.Arrays([path]) as stored:
        tree = archive.unwrapped(archive.read_document(stored.archive(path)), kind)[1]
        planes = tree["planes"].items()
        return tree | {
            "planes": {
                k: stored(a["$array"], tuple(a["shape"]), np.dtype(a["dtype"])) for k, a in planes
            }
        }


@given(
    st.dictionaries(texts, st.frozensets(texts, max_size=3), max_size=3),
    st.dictionaries(
        texts,
        arrays.arrays(
            st.sampled_from(["?", ">u2", "f4"]), arrays.array_shapes(min_dims=0, min_side=0)
        ),
        max_size=3,
    ),
    st.dictionaries(texts, st.floats(allow_nan=False), max_size=3),
)
def test_values_come_back_as_they_were(tmp_path_factory, names, planes, weights):
    path = tmp_path_factory.mktemp("archive") / "no suffix"
    write(path, "tree", Tree(names, planes, weights))
    back = read(path, "tree")
    assert {key: set(each) for key, each in back["names"].items()} == names
    assert (back["weights"], list(back["planes"])) == (weights, list(planes))
    for key, array in planes.items():
        np.testing.assert_array_equal(back["planes"][key], array, strict=True)
    assert os.listdir(path.parent) == [path.name]  # noqa: PTH208


def test_a_newer_version_and_another_kind_are_refused_by_name(tmp_path, monkeypatch):
    write(tmp_path / "old", "tree", SMALL)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", 7)
        write(tmp_path / "new", "tree", {"unknown": 1})
    with pytest.raises(InputError, match="newer format version 7"):
        read(tmp_path / "new", "tree")
    with pytest.raises(InputError, match="as a model: it is a saved tree"):
        read(tmp_path / "old", "model")
    assert [archive.kind_of(tmp_path / name) for name in ("new", "gone")] == ["tree", None]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-40], lambda b: b[:9000] + b"?" + b[9001:], lambda b: b""]
)
def test_damage_is_noticed(tmp_path, damage):
    write(path := tmp_path / "a", "tree", SMALL)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        read(path, "tree")


def test_pickles_are_not_written(tmp_path):
    with pytest.raises(TypeError):
        write(tmp_path / "a", "tree", np.array([{}]))


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(*args, **options):
        raise OSError(28, "No space left on device")

    write(path := tmp_path / "a", "tree", SMALL)
    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(InputError, match="No space left"):
        write(path, "tree", replace(SMALL, weights={}))
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_an_encoder_looks_only_at_what_is_new(monkeypatch):
    encoder, grown = encoding.Encoder(), replace(SMALL, children=(SMALL,), planes={})
    expected = encoding.Encoder().encode(grown)
    encoder.encode(SMALL)
    monkeypatch.delattr(encoding, "digest")
    again = encoder.encode(grown)
    assert (again.text, again.arrays.keys()) == (expected.text, expected.arrays.keys())
