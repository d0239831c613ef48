"""Jobs are delivered on time, whichever way the time of day is stepped."""
import pytest

from harness import Gate, echo, response, wait_until
from harness.jobs import job_status, jobs_config, submit, wait_for_state
from harness.processes import kill_session

HOUR = 3600


@pytest.fixture(params=["sqlite", "redis"])
def start(request, clock, start_redis, start_daemon):
    """The daemon and its store both go by `clock`."""
    store = start_redis(env=clock.env).url if request.param == "redis" else "sqlite"
    return lambda app, **queue: start_daemon(jobs_config(app.address, {"store": store, **queue}),
                                             env=clock.env)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_step_back_delays_no_job(clock, start, start_backend, restarts):
    gate = Gate()

    def script(peer, request):
        if request.body == b"retried" and not gate_is_open:
            return peer.send(response(status=503))
        return gate(peer, request)

    gate_is_open = False
    daemon = start(start_backend(script), consumers=1, backoff="1s", max_backoff="1s",
                   visibility_timeout="1s")
    retried, leased, waiting = (submit(daemon, body) for body in (b"retried", b"leased", b"waiting"))
    wait_for_state(daemon, leased, "running")
    if restarts:
        kill_session(daemon.process)
    clock.shift(-HOUR)
    gate_is_open = True
    gate.open()
    if restarts:
        daemon.start(env=clock.env)
    for job in (retried, leased, waiting):
        wait_for_state(daemon, job, "done")
    later = wait_for_state(daemon, submit(daemon), "done")
    assert later["received"] < job_status(daemon, waiting)["received"]


def test_a_step_forward_and_back_loses_and_repeats_nothing(clock, start, start_backend):
    gate = Gate()
    app = start_backend(lambda peer, request: (gate if request.body == b"held" else echo)(peer, request))
    daemon = start(app, consumers=2, attempts=1, keep="1h")
    held = submit(daemon, b"held")
    finished = wait_for_state(daemon, submit(daemon), "done")["id"]
    clock.shift(48 * HOUR)
    wait_until(lambda: daemon.get(f"/_jobs/{finished}").status == 404, "the store to see the step")
    wait_for_state(daemon, submit(daemon), "done")
    clock.shift(0)
    gate.open()
    wait_for_state(daemon, held, "done")
    assert [request.body for request in app.requests].count(b"held") == 1
