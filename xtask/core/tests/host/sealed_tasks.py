"""What ami/scripts does around every task: its age, the host's deadline, and the encryption of its bodies."""

import contextlib
import io
import tempfile
import unittest
from unittest import mock

import tasks
import tend
import transfer
from transfer import Body, Bucket, Problem

NOW = 1_800_000_000


class Bodies(unittest.TestCase):
    def setUp(self):
        self.object = b""
        self.enterContext(mock.patch.object(transfer, "follow", self.follow))

    @contextlib.contextmanager
    def follow(self, method, link, body=None):
        if method == "PUT":
            self.object = b"".join(body.chunks)
        yield io.BytesIO(self.object)

    def fetch(self, stored):
        with Bucket({"body": {"stored": {**stored, "link": ""}}}).receive() as source:
            return b"".join(iter(lambda: source.read(1000), b""))

    def test_the_cipher_is_aes_256_ctr(self):
        with transfer.cipher("00" * 32) as apply:
            self.assertEqual(
                (apply(bytes(5)) + apply(bytes(27))).hex(),
                "dc95c078a2408989ad48a21492842087530f8afbc74536b9a963b4f1c4cb738b",
            )

    def test_the_bucket_gets_no_plain_text_and_cannot_alter_it(self):
        plain = b"a secret " * 2000
        first, stored = (
            Bucket({"link": ""}).deliver(Body(len(plain), [plain[:7], plain[7:]]))[
                "stored"
            ]
            for _ in range(2)
        )
        self.assertNotEqual(first["key"], stored["key"])
        self.assertNotIn(b"secret", self.object)
        self.assertEqual(self.fetch(stored), plain)
        self.object = bytes([self.object[0] ^ 1]) + self.object[1:]
        self.assertRaisesRegex(Problem, "altered", self.fetch, stored)


class Times(unittest.TestCase):
    def setUp(self):
        self.enterContext(mock.patch("time.time", lambda: NOW))
        self.started = self.enterContext(mock.patch("subprocess.run"))
        file = self.enterContext(tempfile.NamedTemporaryFile())
        self.enterContext(mock.patch.object(tend, "DEADLINE", file.name))

    def timers(self):
        words = (word for call in self.started.call_args_list for word in call.args[0])
        return [it.split("=")[1] for it in words if it.startswith("--on-active")]

    def answer(self, age):
        request = {"format": tasks.FORMAT, "sent_at": NOW - age, "deadline": NOW + 100}
        with (
            mock.patch.object(tasks, "perform", lambda *task: "ran"),
            mock.patch.object(tend, "stamp"),
        ):
            return tasks.answer({**request, "task": {}}, NOW, None, None)

    def test_a_late_task_is_not_run(self):
        for age in (60, 3600, -16):
            self.assertEqual(self.answer(age), {"late": {"now": NOW}})
        self.assertEqual(self.timers(), [])
        self.assertEqual(self.answer(59), {"done": "ran"})
        self.assertEqual(self.timers(), ["100"])

    def test_the_deadline_only_moves_later(self):
        for deadline in (0, NOW - 5, NOW + 3600, NOW + 60, NOW + 7200):
            tend.power_off_at(deadline)
        self.assertEqual(self.timers(), ["30", "3600", "7200"])
