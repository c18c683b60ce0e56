"""How long ami/scripts/tend.py says that a sandbox has been idle."""

import fcntl
import os
import shutil
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import records
import tasks
import tend
from transfer import Problem

UPTIME = 9000


class IdleTime(unittest.TestCase):
    def setUp(self):
        root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, root)
        self.job = root / "jobs/job"
        self.enterContext(
            mock.patch.multiple(tend, JOBS=root / "jobs", USED=root / "used")
        )
        self.enterContext(mock.patch("time.clock_gettime", lambda _: UPTIME))

    def test_every_task_but_a_deadline_is_use(self):
        tasks.perform({"op": "deadline"}, None, None)
        self.assertEqual(tend.idle_seconds(), UPTIME)
        self.assertRaises(Problem, tasks.perform, {"op": "list"}, None, None)
        self.assertLess(tend.idle_seconds(), 60)

    def test_a_job_is_use_until_it_ends(self):
        self.job.mkdir(parents=True)
        os.utime(self.job, (time.time() - 600,) * 2)
        self.assertAlmostEqual(tend.idle_seconds(), 600, delta=60)
        held = records.lock(self.job, fcntl.LOCK_EX)
        self.assertEqual(tend.idle_seconds(), 0)
        records.save(f"{self.job}/result", {})
        os.close(held)
        self.assertLess(tend.idle_seconds(), 60)
