"""Reaching Redis over TLS."""
import json
import os
import re

from harness.certificates import Authority
from harness.jobs import wait_for_state
from harness.redis import RedisTls


def queues_config(backend, queues):
    return {"jobs": {name: {"backend": backend.address, **queue} for name, queue in queues.items()},
            "routes": [{"path": f"/{name}", "job": name} for name in queues]}


def expect_delivery(daemon, queue, body=b"job"):
    answer = daemon.ask("POST", f"/{queue}", body=body)
    assert answer.status == 202, daemon.log()
    job = json.loads(answer.body)["id"]
    wait_for_state(daemon, job, "done")
    assert daemon.get(f"/_jobs/{job}/result").body == body


def test_a_server_is_verified_by_address_or_name(start_redis, redis_tls, start_backend, new_daemon):
    strict = start_redis(tls=redis_tls, password="secret")
    lenient = start_redis(tls=redis_tls, tls_auth_clients="no", tls_protocols="TLSv1.2")
    redis_tls.client.key.chmod(0o600)
    daemon = new_daemon(queues_config(start_backend(), {
        "address": {"store": strict.url, **redis_tls.keys},
        "name": {"store": strict.url.replace("127.0.0.1", "localhost"), **redis_tls.keys},
        "system": {"store": lenient.url}}))
    daemon.start(env={**os.environ, "SSL_CERT_FILE": str(redis_tls.authority.cert)})
    expect_delivery(daemon, "address", os.urandom(5 << 20))
    expect_delivery(daemon, "name")
    expect_delivery(daemon, "system")
    assert daemon.status()["jobs"][0]["store"] == f"rediss://127.0.0.1:{strict.port}/0"


def test_each_mismatch_is_named_and_a_reload_cures_it(start_redis, redis_tls, start_backend, start_daemon):
    folder = redis_tls.authority.folder
    misnamed, stranger = RedisTls(folder, ["redis.test"]), Authority(folder, "Other").issue_client("proxyd")
    redis, other, plain = start_redis(tls=redis_tls), start_redis(tls=misnamed), start_redis()
    old = start_redis(tls=redis_tls, tls_protocols="TLSv1.2")
    ca = {"redis_ca": redis_tls.keys["redis_ca"]}
    cases = {
        "unknown": ({"store": redis.url}, "cannot verify the server's certificate.*`redis_ca`"),
        "address": ({"store": other.url, **misnamed.keys}, "certificate is not for 127.0.0.1"),
        "name": ({"store": other.url.replace("127.0.0.1", "localhost"), **misnamed.keys},
                 "certificate is not for localhost"),
        "anonymous": ({"store": redis.url, **ca}, "give `redis_cert` and `redis_key`"),
        "old": ({"store": old.url, **ca}, "give `redis_cert` and `redis_key`"),
        "stranger": ({"store": redis.url, **ca, "redis_cert": str(stranger.cert),
                      "redis_key": str(stranger.key)}, "may not trust the certificate in `redis_cert`"),
        "plain": ({"store": redis.url.replace("rediss", "redis")}, "start the URL with rediss"),
        "tls": ({"store": plain.url.replace("redis", "rediss"), **ca}, "start the URL with redis, not"),
    }
    daemon = start_daemon(queues_config(start_backend(), {name: case[0] for name, case in cases.items()}))
    for name, (_, complaint) in cases.items():
        assert daemon.ask("POST", f"/{name}", body=b"job").status == 503
        daemon.wait_for_log(f"job queue {name}: its store is unavailable: .*{complaint}")
    assert [server.ask("DBSIZE") for server in (redis, other, plain, old)] == [0] * 4
    assert not re.search("BEGIN|PRIVATE", daemon.log())

    plain.kill()  # A quit would wait for the handshake that it never answers.
    daemon.reload({"jobs": {"unknown": redis_tls.keys}})
    assert daemon.ask("POST", "/unknown", body=b"job").status == 202
