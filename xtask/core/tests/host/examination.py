"""The hold of ami/scripts/tend.py, and ami/scripts/examine.py with a folder of the test's own as the sandbox's disk."""

import contextlib
import io
import json
import os
import shutil
import stat
import tarfile
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import agent
import examine
import jwe
import tasks
import tend
import transfer
from transfer import Bucket, Problem


class Kept(Bucket):
    """Keeps the body. `meanwhile` runs between the listing and the reading."""

    def __init__(self, meanwhile=lambda: None):
        self.meanwhile = meanwhile

    def carry(self, body):
        self.meanwhile()
        self.body = b"".join(body.chunks)
        return {}


class Host(unittest.TestCase):
    def setUp(self):
        self.state = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.state)
        self.units, self.this_boot = self.state / "units", self.state / "this-boot"
        self.disk = self.state / f"{os.getuid()}.{os.getgid()}/overlay2/id"
        self.diff = self.disk / "diff"
        self.diff.mkdir(parents=True)
        (self.state / "container.layer").write_text(f"{self.disk}\n")
        (self.state / "image").touch()
        for patch in (
            mock.patch.multiple(
                tend,
                UNITS=self.units,
                BEFORE_HOLD=self.this_boot,
                JOBS=self.state / "jobs",
                USED=self.state / "used",
                stamp=mock.DEFAULT,
                power_off_at=mock.DEFAULT,
            ),
            mock.patch.object(tasks, "STATE", self.state),
            mock.patch.object(tasks, "START_SECONDS", -1),
            mock.patch.object(examine, "STATE", self.state),
            mock.patch("os.path.ismount", lambda path: path == str(self.disk)),
            mock.patch("os.sync"),
        ):
            self.enterContext(patch)


class Hold(Host):
    def test_only_yes_holds_and_nothing_releases(self):
        held = [tend.main("0", it)["held"] for it in ("no", "yes", "yes", "no")]
        self.assertEqual(held, [False, True, True, True])
        self.assertEqual(
            {it.parent.name: it.read_text() for it in self.units.glob("*/*")},
            dict.fromkeys(
                (
                    "onehost-sandbox.service.d",
                    "docker.service.d",
                    "docker.socket.d",
                    "containerd.service.d",
                ),
                "[Unit]\nConditionPathExists=/run/onehost-before-hold\n",
            ),
        )

    def test_a_hold_begins_at_the_next_boot_and_a_repeat_does_not_put_it_off(self):
        tend.hold()
        self.assertFalse(tend.booted_held())
        self.this_boot.unlink()
        tend.hold()
        self.assertTrue(tend.booted_held())

    def test_part_of_a_hold_is_none_and_the_rest_is_still_done(self):
        self.units.mkdir()
        (obstacle := self.units / "containerd.service.d").touch()
        with contextlib.redirect_stderr(io.StringIO()):
            self.assertIs(tend.main("7", "yes")["held"], False)
        tend.power_off_at.assert_called_once_with(7)
        self.assertIs(tend.main("0", "no")["held"], False)
        obstacle.unlink()
        self.assertIs(tend.main("0", "yes")["held"], True)


class Admission(Host):
    def send(self, op, sandbox="sb-1"):
        request = {
            "format": tasks.FORMAT,
            "sent_at": int(time.time()),
            "deadline": 0,
            "reply_key": "",
            "task": {"op": op},
        }
        with mock.patch.multiple(
            jwe,
            unseal=lambda key, message: message,
            seal=lambda key, answer: json.loads(answer),
        ):
            answer = agent.sealed_answer(sandbox, json.dumps(request) if op else "")
        return answer.get("sealed") or answer["refused"]["reason"]

    def test_a_host_that_is_not_held_is_not_examined(self):
        self.assertEqual(self.send("examine")["problem"]["kind"], "conflict")

    def test_an_examination_respects_the_owner_and_writes_none(self):
        tend.hold()
        self.assertEqual(self.send("examine")["done"]["omitted"], 0)
        self.assertIn("not sealed", self.send(None))
        self.assertFalse((self.state / "owner").exists())
        (self.state / "owner").write_text("sb-1\n")
        self.assertIn("inline", self.send("examine")["done"]["body"])
        self.assertIn("another sandbox", self.send("examine", "sb-2"))

    def test_a_managers_connection_cannot_examine(self):
        tend.hold()
        task = ({"op": "examine"}, None, mock.Mock(transfer.Carrier))
        self.assertRaisesRegex(Problem, "does not know", tasks.perform, *task)

    def test_other_tasks_wait_for_no_container_after_a_held_boot(self):
        tend.hold()
        self.assertIn("not running", self.send("list"))
        self.this_boot.unlink()
        self.assertIn("is held", self.send("list"))


class Archive(Host):
    def examine(self, meanwhile=lambda: None):
        """Returns the reason for each omission."""
        tend.hold()
        carrier = Kept(meanwhile)
        answer = examine.perform(carrier)
        self.assertTrue(carrier.body.endswith(bytes(1024)))
        with tarfile.open(fileobj=io.BytesIO(carrier.body)) as tar:
            self.assertTrue(all(it.isreg() or it.isdir() for it in tar))
            self.modes = {it.name: it.mode for it in tar}
            self.files = {
                it.name: tar.extractfile(it).read() for it in tar if it.isreg()
            }
        lines = self.files.pop("changes.jsonl").decode("ascii").splitlines()
        self.changes = {it["path"]: it for it in map(json.loads, lines)}
        omitted = {
            path: it["omitted"] for path, it in self.changes.items() if "omitted" in it
        }
        self.assertEqual(answer["omitted"], len(omitted))
        return omitted

    def write(self, *names, contents=b"text"):
        for name in names:
            (self.diff / name).parent.mkdir(parents=True, exist_ok=True)
            (self.diff / name).write_bytes(contents)

    def test_only_files_and_folders_are_members_and_all_is_listed(self):
        self.write("in/file")
        (self.diff / "in/file").chmod(0o6755)
        (self.diff / "in").chmod(0o1777)
        os.utime(self.diff / "in/file", (1, 86400))
        os.link(self.diff / "in/file", self.diff / "twin")
        (self.diff / "link").symlink_to("/in")
        os.mkfifo(self.diff / "pipe")
        # Anybody may make a whiteout.
        os.mknod(self.diff / "gone", stat.S_IFCHR, 0)
        self.assertEqual(self.examine(), {})
        self.assertEqual(self.files, {"files/in/file": b"text", "files/twin": b"text"})
        self.assertEqual(self.modes["files/in"], 0o777)
        self.assertEqual(self.modes["files/twin"], 0o755)
        self.assertEqual(
            self.changes["/twin"],
            {
                "path": "/twin",
                "kind": "file",
                "mode": 0o6755,
                "owner": 0,
                "group": 0,
                "bytes": 4,
                "modified_at": "1970-01-02T00:00:00Z",
            },
        )
        kinds = [self.changes[it]["kind"] for it in ("/in", "/link", "/pipe", "/gone")]
        self.assertEqual(kinds, ["folder", "link", "other", "deleted"])
        self.assertEqual(self.changes["/link"]["target"], "/in")
        self.assertEqual((self.diff / "twin").stat().st_atime, 1)

    def test_only_the_overlays_own_mark_makes_a_folder_opaque(self):
        self.write("new/file", "forged/file")
        marks = {b"new": "trusted.overlay.opaque", b"forged": "user.overlay.opaque"}

        def getxattr(path, name):
            return (
                b"y" if marks.get(os.path.basename(os.readlink(path))) == name else b""
            )

        with mock.patch("os.getxattr", getxattr):
            self.examine()
        opaque = [path for path, it in self.changes.items() if it.get("opaque")]
        self.assertEqual(opaque, ["/new"])

    def test_odd_names_and_times_survive(self):
        names = [os.fsdecode(b"\xff\xfe"), 'two\n"lines"', "é" * 127, "..."]
        self.write(*names)
        os.utime(self.diff / "...", (0, -(2**31)))
        self.assertEqual(self.examine(), {})
        self.assertEqual(set(self.files), {f"files/{it}" for it in names})
        self.assertEqual(set(self.changes), {"/", *(f"/{it}" for it in names)})

    def test_the_largest_files_are_left_out(self):
        self.write("a", contents=bytes(60_000))
        self.write("b", "c", contents=bytes(30_000))
        self.write("sparse")
        os.truncate(self.diff / "sparse", 2**40)
        with mock.patch.object(transfer, "MAX_BYTES", 100_000):
            self.assertEqual(
                self.examine(), {"/a": "too_large", "/sparse": "too_large"}
            )
        self.assertEqual(set(self.files), {"files/b", "files/c"})

    def test_a_crowded_folder_does_not_hide_the_others(self):
        self.write("z/deep/er/file", *(f"crowd/{n}" for n in range(50)))
        for limit in ({"MAX_ENTRIES": 20}, {"MAX_LISTING_BYTES": 3000}):
            with mock.patch.multiple(examine, LARGE_FOLDER_ENTRIES=10, **limit):
                self.assertEqual(self.examine(), {"/crowd": "too_many"})
            self.assertIn("files/z/deep/er/file", self.files)
            self.assertLessEqual(len(self.changes), 20)

    def test_deep_folders_are_cut_off(self):
        self.write("d/" * 110 + "file", ("w" * 250 + "/") * 15 + "file")
        cut = ("/d" * 101, ("/" + "w" * 250) * 14)
        self.assertEqual(self.examine(), dict.fromkeys(cut, "too_deep"))

    def test_time_runs_out(self):
        self.write("file")
        with mock.patch.object(examine, "READ_SECONDS", 0):
            self.assertEqual(self.examine(), {"/file": "too_slow"})
        with mock.patch.object(examine, "LIST_SECONDS", 0):
            self.assertEqual(self.examine(), {"/": "too_slow"})

    def test_what_changes_meanwhile_is_marked_and_never_followed(self):
        changing = ("grows", "shrinks", "goes", "pipe", "link", "folder/file")
        self.write(*changing, "other/file")

        def meanwhile():
            self.write("grows", contents=b"text and more")
            self.write("shrinks", contents=b"t")
            for name in changing[2:]:
                (self.diff / name).unlink()
            os.mkfifo(self.diff / "pipe")
            (self.diff / "link").symlink_to("other/file")
            (self.diff / "folder").rmdir()
            (self.diff / "folder").symlink_to("other")

        omitted = self.examine(meanwhile)
        self.assertEqual(omitted, {f"/{it}": "changed" for it in changing})
        self.assertEqual(
            self.files,
            {
                "files/grows": b"text",
                "files/shrinks": b"t\0\0\0",
                "files/other/file": b"text",
            },
        )

    def test_a_read_that_fails_spoils_only_its_file(self):
        names = [str(n) for n in range(100)]
        self.write(*names)
        with mock.patch("os.read", side_effect=OSError):
            self.assertEqual(self.examine(), {f"/{it}": "unreadable" for it in names})

    def mounts(self, is_dirty, failing=None):
        """Examines a disk that is not mounted. Returns the device and the options of each mount, and the omissions."""
        features = 0xC6 if is_dirty else 0xC2
        (self.state / "container.disk").write_bytes(bytes(1120) + bytes([features]))
        mounts = []

        def run(*command):
            if command[0] == failing:
                raise OSError
            if "blkdevname" in command:
                return "dm-0"
            return "read-only" if "--read-only" in command else "writable"

        def mount(device, options):
            mounts.append((device, options))
            return os.open(self.disk, os.O_PATH)

        with (
            mock.patch.multiple(examine, run=run, mount=mount),
            mock.patch("os.path.ismount", lambda path: False),
        ):
            return mounts, self.examine()

    def test_a_journal_is_replayed_only_into_a_snapshot(self):
        plain = [("read-only", "ro,noload")]
        self.assertEqual(self.mounts(is_dirty=False), (plain, {}))
        self.assertEqual(self.mounts(is_dirty=True), ([("/dev/dm-0", "ro")], {}))
        self.assertEqual(
            self.mounts(is_dirty=True, failing="dmsetup"), (plain, {"/": "journal"})
        )
