import io
import os
import tarfile

import pytest

from onehost import ArchiveError
from onehost._archive import pack, unpack

FILE, LINK, HARD = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def archive(*members):
    """Each is a name, a type and a link's target. A file holds `new`."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, target, 0o4755
            member.size = 3 if kind == FILE else 0
            tar.addfile(member, io.BytesIO(b"new"))
    packed.seek(0)
    return packed


@pytest.fixture
def inside(tmp_path):
    (tmp_path / "outside").write_text("old")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/up").symlink_to("..")
    (tmp_path / "in/to outside").symlink_to("../outside")
    yield tmp_path / "in"
    assert sorted(os.listdir(tmp_path)) == ["in", "outside"]
    assert (tmp_path / "outside").read_text() == "old"


@pytest.mark.parametrize(
    "member",
    [
        ("../outside", FILE, ""),
        ("/outside", FILE, ""),
        ("up/outside", FILE, ""),
        (".", FILE, ""),
        ("a", HARD, "../outside"),
    ],
)
def test_a_way_out_is_refused(inside, member):
    with pytest.raises(ArchiveError):
        unpack(archive(member), inside)


def test_links_that_lead_out_are_left_out_and_none_is_followed(inside):
    left_out = [
        ("a", LINK, "/etc"),
        ("b", LINK, "../outside"),
        ("c", LINK, "d/here/../.."),
        ("e", HARD, "up/outside"),
        ("f", tarfile.FIFOTYPE, ""),
    ]
    kept = [
        ("to outside", FILE, ""),
        ("d/here", LINK, ".."),
        ("copy", HARD, "to outside"),
    ]
    assert unpack(archive(*kept, *left_out), inside) == [it[0] for it in left_out]
    assert (inside / "d/here/copy").read_text() == "new"
    assert (inside / "to outside").lstat().st_mode & 0o7100 == 0o100


@pytest.mark.parametrize("length", [0, 100, 514, 1024, 1100])
def test_an_archive_that_is_cut_is_refused(inside, length):
    whole = archive(("a", FILE, ""), ("b", FILE, "")).read()
    with pytest.raises(ArchiveError):
        unpack(io.BytesIO(whole[:length]), inside)


def test_packing_keeps_links_as_links_and_names_what_it_leaves_out(inside):
    os.mkfifo(inside / "pipe")
    packed = io.BytesIO()
    assert pack(inside, packed) == ["pipe"]
    packed.seek(0)
    with tarfile.open(fileobj=packed) as tar:
        assert [(it.name, it.linkname) for it in tar] == [
            ("to outside", "../outside"),
            ("up", ".."),
        ]
