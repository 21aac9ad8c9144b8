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
    planes: Mapping[tuple[str, int], NDArray]
    weights: Mapping[int, float]
    children: tuple["Tree", ...] = ()


SMALL = Tree({"name": frozenset("a")}, {("a", 0): np.arange(5000)}, {1: 0.5})
texts = st.text(max_size=6).filter(lambda text: not text.startswith("$"))


@given(
    st.dictionaries(texts, st.frozensets(texts, max_size=3), max_size=3),
    st.dictionaries(
        st.tuples(texts, st.integers()),
        arrays.arrays(
            st.sampled_from(["?", ">u2", "f4"]), arrays.array_shapes(min_dims=0, min_side=0)
        ),
        max_size=3,
    ),
    st.dictionaries(st.integers(), st.floats(allow_nan=False), max_size=3),
)
def test_values_come_back_as_they_were(tmp_path_factory, names, planes, weights):
    path = tmp_path_factory.mktemp("archive") / "no suffix"
    archive.write(
        path, "tree", replace(SMALL, children=(Tree(names, planes, weights),)), durable=False
    )
    (back,) = archive.read(path, "tree", Tree).children
    assert (back.names, back.weights, list(back.planes)) == (names, weights, list(planes))
    for key, array in planes.items():
        np.testing.assert_array_equal(back.planes[key], array, strict=True)
    assert os.listdir(path.parent) == [path.name]  # noqa: PTH208


def test_a_newer_version_and_another_kind_are_refused_by_name(tmp_path, monkeypatch):
    archive.write(tmp_path / "old", "tree", SMALL)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", 7)
        archive.write(tmp_path / "new", "tree", {"unknown": 1})
    with pytest.raises(InputError, match="newer format version 7"):
        archive.read(tmp_path / "new", "tree", Tree)
    with pytest.raises(InputError, match="as a model: it is a saved tree"):
        archive.read(tmp_path / "old", "model", Tree)
    assert [archive.kind_of(tmp_path / name) for name in ("new", "gone")] == ["tree", None]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-40], lambda b: b[:9000] + b"?" + b[9001:], lambda b: b""]
)
def test_damage_is_noticed(tmp_path, damage):
    archive.write(path := tmp_path / "a", "tree", SMALL)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        archive.read(path, "tree", Tree)


def test_pickles_are_not_written(tmp_path):
    with pytest.raises(TypeError):
        archive.write(tmp_path / "a", "tree", np.array([{}]))


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(*args, **options):
        raise OSError(28, "No space left on device")

    archive.write(path := tmp_path / "a", "tree", SMALL)
    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(InputError, match="No space left"):
        archive.write(path, "tree", replace(SMALL, weights={}))
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_an_encoder_looks_only_at_what_is_new(monkeypatch):
    encoder, grown = encoding.Encoder(), replace(SMALL, children=(SMALL,), planes={})
    expected = encoding.Encoder().encode(grown)
    encoder.encode(SMALL)
    monkeypatch.delattr(encoding, "digest")
    again = encoder.encode(grown)
    assert (again.text, again.arrays.keys()) == (expected.text, expected.arrays.keys())
