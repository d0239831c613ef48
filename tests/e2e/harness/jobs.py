"""Submitting jobs, and following their tickets."""
import json

from .waiting import wait_until


def jobs_config(server, queue=(), route=(), backend=(), **others):
    """One route to one queue, `work`, in front of one backend, `app`. The maps add settings to those."""
    return {"backends": {"app": {"servers": [server], **dict(backend)}},
            "jobs": {"work": {"backend": "app", **dict(queue)}},
            "routes": [{"job": "work", **dict(route)}], **others}


def submit(daemon, body=b"job", fields=(), target="/", method="POST"):
    """The ID of a job that has been accepted. `daemon` may also be a client."""
    answer = daemon.ask(method, target, fields, body)
    assert answer.status == 202, answer
    return json.loads(answer.body)["id"]


def job_status(daemon, job_id):
    answer = daemon.get(f"/_jobs/{job_id}")
    assert answer.status == 200, answer
    return json.loads(answer.body)


def wait_for_state(daemon, job_id, state):
    """The job's status, once it has that state."""
    def status():
        found = job_status(daemon, job_id)
        return found if found["state"] == state else None
    return wait_until(status, f"job {job_id} to be {state}")
