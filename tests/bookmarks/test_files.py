"""Editing, concurrency, validation and location of bookmark files."""

import json
import math
import multiprocessing
import os
import random
import signal
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from rayloupe.bookmarks import Bookmark, BookmarkFile, bookmarks_for, encode_thumbnail, storage
from rayloupe.engine import InputError, View
from rayloupe.engine.storage.files import TEMP_PREFIX

SAMPLE_PATH = Path(__file__).parents[1] / "data/formats/bookmarks_v1.json"
# The view in SAMPLE_PATH, with values that test exact round trips.
FULL_VIEW = View(
    size=(64, 48), eye=(0.1 + 0.2, -3e4, 1e-7), look=(1, 2, 3), up=(0, 0, 1), fov=np.float32(30),
    near=2.5, ortho=np.float64(1 / 3), target="a/b", hide=["x*"], show=["y"], isolate=["a/**"],
    styles=[("z", "#ff8000", 0.5, True)], selected="a/b#1", cuts=[(1, 0, 0, -5)],
    box=((0, 0, 0), (1, 2, 3), True), wedge=(10, 20, "x", (1, 1, 1)), slice=True, axes=False,
    overlaps=False, shade="depth", edges=True, occlusion=True, background="light", gizmo=True,
    time=12.5,
)  # fmt: skip
fork_context = multiprocessing.get_context("fork")
ignore_fork_warning = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def create_bookmark(name, **values):
    return Bookmark(name, View(), **values)


def get_names(file):
    return [bookmark.name for bookmark in file.read()]


@pytest.fixture
def file(tmp_path):
    file = BookmarkFile(tmp_path / "bookmarks.json")
    file.add(*map(create_bookmark, "abc"))
    return file


@pytest.fixture
def other_file(file):
    """The same file, as a second process sees it."""
    return BookmarkFile(file.path)


@pytest.mark.parametrize("view", [View(), FULL_VIEW, View(cuts=(), time=-math.inf)])
@pytest.mark.parametrize("text", ['µ "探" \\ %s {0}\n\x1b[2J', "caf\udce9"])
def test_bookmark_round_trips_exactly(file, other_file, view, text):
    saved = Bookmark(text, view, text, b"\x00\xff", str(file.path.parent / "event"), 4)
    file.add(saved)
    assert other_file.get(text) == saved
    stored = json.loads(file.path.read_bytes(), parse_constant=pytest.fail)["bookmarks"][-1]
    assert list(stored["view"]) == [field.name for field in fields(View)]
    assert stored["event"] == "event"


def test_version_1_file_loads():
    first, second = BookmarkFile(SAMPLE_PATH).read()
    assert (first.name, first.note, first.view, first.samples) == ("all", "5 µm deep", FULL_VIEW, 4)
    assert first.event == str(SAMPLE_PATH.resolve().parent / "events/muon")
    assert abs(first.decode_thumbnail() - np.array([200, 100, 50, 255])).max() <= 2
    assert second == Bookmark("by hand", View(target="a/b"))


@pytest.fixture
def jpeg():
    """The thumbnail of an image whose top half is red."""
    image = np.zeros((720, 1280, 4), np.uint8)
    image[:360, :, 0] = 255
    return encode_thumbnail(image)


def test_thumbnail_is_downscaled_and_upright(jpeg):
    pixels = create_bookmark("a", thumbnail=jpeg).decode_thumbnail()
    assert pixels.shape == (90, 160, 4)
    assert pixels[0, 0, 0] > 250 > 5 > pixels[-1, 0, 0]


def test_corrupt_thumbnail_warns_and_decodes_to_none(jpeg):
    for damaged in (b"junk", jpeg[:-50]):
        with pytest.warns(UserWarning, match="thumbnail of 'a'"):
            assert create_bookmark("a", thumbnail=damaged).decode_thumbnail() is None


def test_undo_restores_the_file_after_each_kind_of_edit(file):
    changes = [
        (lambda: file.add(create_bookmark("d"), create_bookmark("e")), "abcde"),
        (lambda: file.rename("b", "x"), "axcde"),
        (lambda: file.move("e", 0), "eaxcd"),
        (lambda: file.move("a", 99), "excda"),
        (
            lambda: file.add(create_bookmark("f"), create_bookmark("c", note="new"), replace=True),
            "excdaf",
        ),
        (lambda: file.edit("x", view=FULL_VIEW, note="why"), "excdaf"),
        (lambda: file.remove("d", "e", "f"), "xca"),
    ]
    snapshots = []
    for change, expected in changes:
        snapshots.append(file.path.read_bytes())
        change()
        assert get_names(file) == list(expected)
    assert file.read()[:2] == (Bookmark("x", FULL_VIEW, "why"), create_bookmark("c", note="new"))
    for text in reversed(snapshots):
        file.undo()
        assert file.path.read_bytes() == text
    assert file.undo() == "Undid adding 3 bookmarks"
    assert file.read() == ()
    assert not file.can_undo


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.add(create_bookmark("d"), create_bookmark("a")), "already"),
        (
            lambda file: file.add(create_bookmark("d"), create_bookmark("d"), replace=True),
            "different names",
        ),
        (lambda file: file.add(create_bookmark("d", note=5)), "note"),
        (lambda file: file.rename("a", "b"), "already"),
        (lambda file: file.rename("a", " "), "empty"),
        (lambda file: file.remove("a", "z"), "no bookmark is named 'z'"),
        (lambda file: file.move("z", 0), "no bookmark is named 'z'"),
        (lambda file: file.undo(), "no change"),
    ],
)
def test_rejected_edit_leaves_the_file_unchanged(other_file, change, message):
    text = other_file.path.read_bytes()
    with pytest.raises(InputError, match=message):
        change(other_file)
    assert (other_file.path.read_bytes(), other_file.can_undo) == (text, False)


def test_undo_preserves_additions_and_removals_by_another_process(file, other_file):
    file.add(create_bookmark("local"))
    other_file.add(create_bookmark("remote"))
    other_file.remove("a")
    file.undo()
    assert get_names(file) == get_names(other_file) == ["b", "c", "remote"]


def test_undo_keeps_a_bookmark_that_another_process_edited(file, other_file):
    file.add(create_bookmark("shared"))
    other_file.edit("shared", note="remote")
    assert "'shared' was changed elsewhere" in file.undo()
    assert file.get("shared").note == "remote"


def test_undo_renames_a_restored_bookmark_if_its_name_is_in_use(file, other_file):
    file.remove("b")
    other_file.add(create_bookmark("b", note="remote"))
    assert "'b' was restored as 'b 2'" in file.undo()
    assert (file.get("b").note, file.get("b 2").note) == ("remote", "")
    assert get_names(file) == ["a", "b 2", "c", "b"]


def test_undo_of_a_move_is_skipped_if_another_process_renamed_the_bookmark(file, other_file):
    file.move("a", 9)
    other_file.rename("a", "z")
    assert "elsewhere" in file.undo()
    assert get_names(file) == ["b", "c", "z"]


def edit_repeatedly(path, writer_name, barrier):
    file = BookmarkFile(path)
    barrier.wait()
    for i in range(8):
        file.add(create_bookmark(f"{writer_name} temporary"))
        file.rename(f"{writer_name} temporary", f"{writer_name} {i}")
        file.remove(f"{writer_name} {i}")
        file.undo()
        file.add(create_bookmark(f"{writer_name} undone"))
        file.undo()


@pytest.mark.slow
@ignore_fork_warning
def test_concurrent_writers_lose_no_edits_and_reads_are_atomic(tmp_path):
    file = BookmarkFile(tmp_path / "new.json")
    barrier = fork_context.Barrier(4)
    writers = [
        fork_context.Process(target=edit_repeatedly, args=(file.path, writer_name, barrier))
        for writer_name in "wxyz"
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        while writer.is_alive():
            file.read()
            writer.join(0.002)
    assert [writer.exitcode for writer in writers] == [0] * 4
    assert sorted(get_names(file)) == [
        f"{writer_name} {i}" for writer_name in "wxyz" for i in range(8)
    ]


def add_until_killed(path, owner, function_name):
    setattr(owner, function_name, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    BookmarkFile(path).add(create_bookmark("late"))


@ignore_fork_warning
@pytest.mark.parametrize("kill_point", [(storage, "format_json"), (os, "fsync"), (Path, "replace")])
def test_killed_writer_leaves_the_file_intact_and_unlocked(file, kill_point):
    text = file.path.read_bytes()
    writer = fork_context.Process(target=add_until_killed, args=(file.path, *kill_point))
    writer.start()
    writer.join()
    assert (writer.exitcode, file.path.read_bytes()) == (-signal.SIGKILL, text)
    file.add(create_bookmark("d"))
    assert get_names(file) == list("abcd")


def test_full_disk_leaves_the_file_and_undo_stack_intact(file, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        file.undo()
    assert (get_names(file), file.can_undo) == (list("abc"), True)
    assert not list(file.path.parent.glob(f"{TEMP_PREFIX}*"))


def test_lock_timeout_fails_edits_but_not_reads(file, monkeypatch):
    monkeypatch.setattr(storage, "LOCK_TIMEOUT_SECONDS", 0.05)
    with FileLock(file.path.with_name(".bookmarks.json.lock")):
        with pytest.raises(InputError, match="another program"):
            file.remove("a")
        assert get_names(file) == list("abc")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2, "bookmarks2": 0', "newer rayloupe"),
        ('"version": 1', '"version": "1"', "version"),
        ("rayloupe-bookmarks", "other", "format"),
        ('"name": "b"', '"name": "a"', "two bookmarks are named 'a'"),
        ('"name": "b"', '"name": "b", "name": "c"', "duplicate key"),
        ('"name": "b",', '"name": "b"', "line"),
        ('"fov": 45.0', '"fov": 200', r"< 180.*bookmarks\[0\]\.view\.fov"),
        ('"fov": 45.0', '"fov": NaN', r"> 0.*view\.fov"),
        ('"eye": null', '"eye": [1, 2]', "eye"),
        ('"view"', '"veiw"', "view"),
        ("{", "[" * 10_000, "damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_damaged_or_newer_file_is_rejected_and_not_written(file, old, new, message):
    valid_text = file.path.read_text()
    file.read()
    invalid_text = valid_text.replace(old, new, 1)
    file.path.write_text(invalid_text)
    for action in (file.read, file.read, file.undo, lambda: file.add(create_bookmark("d"))):
        with pytest.raises(InputError, match=message):
            action()
    assert file.path.read_text() == invalid_text
    file.path.write_text(valid_text)
    assert get_names(file) == list("abc")


@pytest.mark.filterwarnings("ignore:.*unknown fields")
def test_random_corruption_raises_only_input_error(write_file):
    text = SAMPLE_PATH.read_bytes()
    rng = random.Random(1)
    rejected_count = 0
    for _ in range(300):
        offset = rng.randrange(len(text))
        suffix = rng.choice([b"", text[offset + 1 :], text[offset + 1 :]])
        damaged = text[:offset] + rng.choice([b"", b"\xff", b"-", b"e999", b"0"]) + suffix
        try:
            assert len(BookmarkFile(write_file(damaged, "damaged.json")).read()) == 2
        except InputError:
            rejected_count += 1
    assert rejected_count > 100


def test_unknown_fields_are_reported_and_preserved(file):
    document = json.loads(file.path.read_text())
    document["owner"] = "calorimeter group"
    first = document["bookmarks"][0]
    first["tags"] = ["x", {"y": 1}]
    first["view"] |= {"hyde": ["Air"], "styles": [{"glob": "*", "gloss": 2}]}
    file.path.write_text(json.dumps(document))
    with pytest.warns(UserWarning, match="unknown fields") as records:
        file.rename("a", "z")
        file.move("z", 1)
        file.remove("z")
        file.undo()
        file.undo()
    assert all(field in str(records[0].message) for field in ("owner", "tags", "hyde", "gloss"))
    first["name"] = "z"
    assert json.loads(file.path.read_text()) == document


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encoding_and_line_endings_are_accepted(write_file, encoding):
    text = SAMPLE_PATH.read_text("utf-8").replace("\n", "\r\n").encode(encoding)
    file = BookmarkFile(write_file(text, "edited.json"))
    file.add(create_bookmark("d"))
    expected = [
        replace(bookmark, event=None)
        for bookmark in (*BookmarkFile(SAMPLE_PATH).read(), create_bookmark("d"))
    ]
    assert [replace(bookmark, event=None) for bookmark in file.read()] == expected


def test_edit_preserves_symlink_and_permissions(file, tmp_path):
    file.path.chmod(0o660)
    link = tmp_path / "link.json"
    link.symlink_to(file.path)
    BookmarkFile(link).remove("a")
    assert (link.is_symlink(), get_names(file)) == (True, ["b", "c"])
    assert file.path.stat().st_mode & 0o777 == 0o660


def test_default_file_is_next_to_the_geometry(write_file, tmp_path, monkeypatch):
    monkeypatch.chdir(write_file("", "shared/det.gdml").parent)
    assert bookmarks_for("det.gdml").path == tmp_path / "shared/det.gdml.bookmarks.json"
    assert bookmarks_for(".").path == tmp_path / "shared.bookmarks.json"


def test_demo_file_is_in_the_user_directory(user_bookmark_directory):
    demo = bookmarks_for("demo:small")
    demo.add(create_bookmark("a"))
    assert demo.path == user_bookmark_directory / "demo-small.bookmarks.json"


def test_read_only_file_is_inherited_by_a_user_file(
    write_file, monkeypatch, user_bookmark_directory
):
    geometry = write_file("", "shared/det.gdml")
    monkeypatch.chdir(geometry.parent)
    shared_file = bookmarks_for("det.gdml")
    shared_file.add(create_bookmark("official", event="event"))
    text = shared_file.path.read_bytes()
    with monkeypatch.context() as patch:  # chmod has no effect if the tests run as root
        patch.setattr(os, "access", lambda path, _: "shared" not in Path(path).parts)
        user_file = bookmarks_for(geometry)
        assert (user_file.path.parent, get_names(user_file)) == (
            user_bookmark_directory,
            ["official"],
        )
        user_file.add(create_bookmark("personal"))
        assert bookmarks_for(write_file("", "shared/old/det.gdml")).read() == ()
        with pytest.raises(InputError, match="read-only"):
            shared_file.add(create_bookmark("personal"))
    assert bookmarks_for(geometry).read() == (*shared_file.read(), create_bookmark("personal"))
    assert shared_file.path.read_bytes() == text
