"""ami/scripts/files.py, with a folder of the test's own as the container's root."""

import base64
import io
import os
import shutil
import tarfile
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import files
import layer
import users
from transfer import Bucket, Problem


def archive(*members):
    """Each is a name, a type and a link's target. A file holds its own name."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            member.size = len(name) if member.isreg() else 0
            tar.addfile(member, io.BytesIO(name.encode()))
    return packed.getvalue()


def plain(name):
    return name, tarfile.REGTYPE, ""


class Files(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        self.top = layer.Top(os.open(self.root, os.O_PATH), (os.getuid(), os.getgid()))
        self.addCleanup(os.close, self.top.handle)

    def unpack(self, tar):
        carrier = Bucket({"body": {"inline": base64.b64encode(tar)}})
        files.put_folder(self.top, b"/in", {}, carrier)
        return {it.name: it.read_text() for it in (self.root / "in").iterdir()}

    def test_an_archive_that_is_cut_anywhere_is_refused(self):
        tar = archive(plain("a"), plain("b"))[: 6 * 512]
        for length in range(0, len(tar), 128):
            with self.subTest(length):
                self.assertRaises(Problem, self.unpack, tar[:length])
        self.assertEqual(self.unpack(tar), {"a": "a", "b": "b"})

    def test_an_empty_archive_makes_an_empty_folder(self):
        self.assertEqual(self.unpack(bytes(1024)), {})

    def test_a_hard_link_is_copied_and_a_pipe_left_out(self):
        link, pipe = ("b", tarfile.LNKTYPE, "a"), ("c", tarfile.FIFOTYPE, "")
        self.assertEqual(
            self.unpack(archive(plain("a"), link, pipe, plain("d"))),
            {"a": "a", "b": "a", "d": "d"},
        )
        (self.root / "beside").write_text("")
        for target in ("../beside", "/beside"):
            tar = archive(("e", tarfile.LNKTYPE, target))
            self.assertRaisesRegex(Problem, "leads out", self.unpack, tar)

    def test_headers_are_not_kept(self):
        kept = []
        with mock.patch.object(
            files, "place", lambda top, path, tar, member: kept.append(len(tar.members))
        ):
            self.unpack(archive(*map(plain, "abc")))
        self.assertEqual(kept, [1, 1, 1])

    def test_a_file_that_grows_is_no_download(self):
        (log := self.root / "log").write_text("one")

        class Slow(Bucket):
            def carry(self, body):
                log.write_text("one two")
                return super().carry(body)

        task = (self.top, b"/log", {}, Slow({}))
        self.assertRaisesRegex(Problem, "changed", files.read, *task)

    def test_each_error_about_a_path_has_its_own_kind(self):
        (self.root / "file").touch()
        os.mkfifo(self.root / "pipe")
        for path, kind in {
            b"/absent": "no_such_file",
            b"/": "is_a_folder",
            b"/file/below": "not_a_folder",
            b"/pipe": "not_a_file",
        }.items():
            with self.assertRaises(Problem) as caught, files.as_problems():
                files.read(self.top, path, {}, Bucket({}))
            self.assertEqual(caught.exception.args[0], kind)

    def test_a_user_is_found_as_docker_finds_one(self):
        (self.root / "etc").mkdir()
        (self.root / "etc/passwd").write_text(
            "broken\nann:x:1000:50::/:\nfar:x:70000:0::/:\n"
        )
        (self.root / "etc/group").write_text("staff:x:50:\nwheel:x:10:bob,ann\n")
        top = self.top._replace(ids=65536)
        for given, user in {
            "ann": (1000, 50, [10]),
            "1000": (1000, 50, [10]),
            "ann:wheel": (1000, 10, []),
            "7": (7, 0, []),
            "7:8": (7, 8, []),
        }.items():
            self.assertEqual(users.resolve(top, given), user)
        for given in ("bob", "ann:other", "far"):
            self.assertRaises(Problem, users.resolve, top, given)
