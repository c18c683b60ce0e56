import traceback
from unittest import mock

import pytest
from conftest import (
    ENDED,
    JOB,
    OUTPUT,
    SANDBOX,
    TOKEN,
    hang_up,
    refuse,
    reply,
    stay_silent,
)

import onehost


@pytest.fixture
def pauses():
    with mock.patch("onehost._sync.transport.sleep") as sleep:
        yield lambda: [it.args[0] for it in sleep.call_args_list]


def test_passing_failures_are_tried_again_with_one_key_and_never_too_soon(play, pauses):
    limited = refuse(429, "rate_limited", retry_after=7)
    seen = play(
        hang_up, reply(b"<html>", 502), limited, refuse(503, "unavailable"), SANDBOX
    )
    onehost.Onehost().create()
    assert len({it.key for it in seen}) == 1
    assert [it > 7 for it in pauses()] == [False, False, True, False]


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (refuse(502, "failed"), onehost.ApiError),
        (refuse(401, "unauthorized"), onehost.AuthenticationError),
        (refuse(403, "permission_denied"), onehost.PathError),
        (refuse(429, "rate_limited", retry_after=61), onehost.RateLimitError),
        (reply(b"", 307, location="/elsewhere"), onehost.ProtocolError),
        (b"<html>", onehost.ProtocolError),
    ],
)
def test_a_lasting_failure_is_raised_at_once_without_the_token(play, answer, kind):
    seen = play(answer)
    with pytest.raises(kind) as caught:
        onehost.Onehost().create()
    assert caught.value.idempotency_key == seen[0].key
    assert TOKEN not in "".join(traceback.format_exception(caught.value))


def test_a_term_that_may_have_arrived_is_not_sent_again(play, job, pauses):
    play(hang_up, hang_up, JOB)
    with pytest.raises(onehost.ConnectionFailedError):
        job.kill("TERM")
    job.kill()


def test_silence_is_waited_out_only_where_it_is_expected(play, pauses):
    play(stay_silent, stay_silent, stay_silent, SANDBOX)
    sandbox = onehost.Onehost(request_timeout=0.5).create()
    seen = play(stay_silent, JOB, ENDED, OUTPUT)
    assert sandbox.exec(["a"]).exit_code == 0
    assert (seen[0].key, seen[0].body) == (seen[1].key, seen[1].body)
    play(stay_silent, stay_silent)
    with pytest.raises(onehost.ConnectionFailedError):
        sandbox.refresh()
