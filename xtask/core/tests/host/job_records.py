"""ami/scripts/records.py on the folder that a guest of 0.1.0 made for `echo hello`."""

import fcntl
import json
import os
import shutil
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import jobs
import records
from transfer import Bucket, Problem

FIXTURE = Path(__file__).parents[4] / "tests/fixtures/formats/job-1"


class Records(unittest.TestCase):
    def setUp(self):
        root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, root)
        self.folder = Path(shutil.copytree(FIXTURE, root / "job"))
        (root / ".dropped").mkdir()
        places = mock.patch.multiple(records, JOBS=root, DROPPED=root / ".dropped")
        places.start()
        self.addCleanup(places.stop)
        records.index.cache_clear()

    def output(self, follow):
        task = {"id": "job", "wait_seconds": 0, "follow": follow, "reader": None}
        return jobs.watch(task | {"from": {"stdout": 0, "stderr": 0}}, Bucket({}))[
            "body"
        ]

    def test_format_1_is_read_whole_and_written_alike(self):
        facts = records.describe("job")
        self.assertEqual(
            [facts[it] for it in ("state", "exit_code", "argv", "stdout_bytes")],
            ["exited", 0, ["echo", "hello"], 6],
        )
        for name in ("command", "result"):
            records.save(f"{self.folder}/{name}", records.load(f"{self.folder}/{name}"))
            self.assertEqual(
                json.loads((self.folder / name).read_text()),
                json.loads((FIXTURE / name).read_text()),
            )

    def test_a_newer_one_is_neither_read_nor_run_again_nor_dropped(self):
        (self.folder / "command").write_text('{"schema": 2}')
        for attempt in (
            lambda: records.describe("job"),
            lambda: jobs.start({"id": "job"}, b"{}", None),
            mock.patch.object(records, "MAX_KEPT", 1)(records.index().make_room),
        ):
            self.assertRaisesRegex(Problem, "upgrade onehost", attempt)
        self.assertCountEqual(os.listdir(self.folder), os.listdir(FIXTURE))

    def test_a_running_jobs_output_is_sent_only_to_a_follower(self):
        hello = {"inline": "aGVsbG8K"}
        self.assertEqual(self.output(follow=False), hello)
        (self.folder / "result").unlink()
        self.addCleanup(os.close, records.lock(self.folder, fcntl.LOCK_EX))
        self.assertEqual(self.output(follow=True), hello)
        self.assertEqual(self.output(follow=False), {"inline": ""})
