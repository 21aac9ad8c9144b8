import os
import stat
from pathlib import Path

import pytest

from napari_texture_annotate.atomic import WriteError, atomic, draft_folder, move_over, new_folder


def write(path, content):
    with atomic(path) as file:
        file.write(content)


def refuse(*arguments, **options):
    raise PermissionError(1, "Operation not permitted")


def test_a_file_is_replaced_where_chmod_is_refused(tmp_path, monkeypatch):
    write(tmp_path / "a", b"old")
    monkeypatch.setattr(os, "chmod", refuse)
    write(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


def test_drafts_get_the_usual_permissions_and_a_replaced_file_keeps_its_own(tmp_path):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    write(tmp_path / "a", b"")
    assert mode(tmp_path / "a") == mode(tmp_path / "file")
    with draft_folder(tmp_path / "b") as folder:
        assert mode(folder) == mode(new_folder(folder)) == mode(tmp_path / "folder")
    (tmp_path / "a").chmod(0o660)
    before = mode(tmp_path / "a")
    write(tmp_path / "a", b"")
    assert mode(tmp_path / "a") == before


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    old, new, replace = tmp_path / "old", tmp_path / "new", Path.replace
    for folder in old, new:
        folder.mkdir()
        (folder / f"{folder.name} chunk").touch()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *pair: refuse() if new in pair else replace(*pair))
        with pytest.raises(WriteError, match=r"Cannot write .*old"):
            move_over(new, old)
    assert [path.name for path in old.iterdir()] == ["old chunk"]
    move_over(new, old)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new chunk", "old"]
