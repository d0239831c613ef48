"""Tickets stay with their owners, and logs hold no credentials."""
import base64
import json
import stat

import pytest
from harness import EVERY_PROTOCOL, free_port, replies, request, response
from harness.certificates import Authority
from harness.jobs import jobs_config, submit, wait_for_state
from test_tls import connect, context

KEY = {"Idempotency-Key": "k"}


def ticket_for(proxy, fields, **options):
    return json.loads(proxy.ask("POST", "/", {**KEY, **fields}, b"job", **options).body)["id"]


@EVERY_PROTOCOL
def test_users_with_one_key_get_their_own_jobs(start_daemon, start_backend):
    app = start_backend()
    proxy = start_daemon(jobs_config(app.address, route={"request_headers": {
        "remove": ["X-API-Key"], "set": {"X-Trace-Token": "$request_id"}}}))
    users = [{}, {"X-API-Key": "a"}, {"X-API-Key": "b"}, {"X-Forwarded-User": "a"},
             {"Authorization": "shared", "x_tenant": "a"}, {"Authorization": "shared", "x_tenant": "b"}]
    ids = [ticket_for(proxy, user) for user in users]
    assert len(set(ids)) == len(users)
    assert [ticket_for(proxy, {**user, "User-Agent": "newer"}) for user in users] == ids
    assert submit(proxy.connect(source="127.0.0.9"), fields=KEY) == ids[0]
    app.wait_for_requests(len(users))


@pytest.mark.parametrize("login", ["", "Bearer ", "Bearer null"])
def test_cookies_count_beside_an_authorization_with_no_token(start_daemon, start_backend, login):
    proxy = start_daemon(jobs_config(start_backend().address))
    first, other, again = (ticket_for(proxy, {"Authorization": login, "Cookie": user}) for user in "aba")
    assert first == again != other


def test_a_tenant_that_the_route_sets_counts(start_daemon, start_backend):
    routes = [{"host": "a.test", "job": "work", "request_headers": {"set": {"X-Tenant": "a"}}},
              {"job": "work", "request_headers": {"set": {"X-Tenant": "$host"}}}]
    proxy = start_daemon(jobs_config(start_backend().address, routes=routes))
    ids = [ticket_for(proxy, {}, host=f"{host}.test") for host in "abcabc"]
    assert len(set(ids)) == 3 and ids[:3] == ids[3:]


def test_a_result_shows_no_field_that_its_route_removes(start_daemon, start_backend):
    routes = [{"path": "/a", "job": "work"},
              {"path": "/b", "job": "work", "response_headers": {"remove": "X-Internal"}}]
    app = start_backend(replies(response(fields={"X-Internal": "secret", "X-Public": "1"})))
    proxy = start_daemon(jobs_config(app.address, routes=routes))
    wait_for_state(proxy, job_id := submit(proxy, target="/b"), "done")
    result = proxy.get(f"/_jobs/{job_id}/result")
    assert (result["X-Internal"], result["X-Public"]) == (None, "1")


def test_certificates_with_one_subject_get_their_own_jobs(new_daemon, start_backend, folder):
    ca, proxy = Authority(folder), new_daemon(jobs_config(start_backend().address))
    tls = {"certificates": [ca.issue("a.test").entry()], "client_ca": str(ca.cert)}
    proxy.write_config({"listeners": [{"address": f"127.0.0.1:{proxy.port}", "tls": tls}]})
    proxy.start()

    def visit(settings, session=None):
        with connect(proxy.port, settings=settings, session=session) as client:
            job_id = submit(client, fields=KEY)
            assert client.socket.session_reused == (session is not None)
            return job_id, client.socket.session

    one, other = (context(identity=ca.issue_client("device")) for _ in range(2))
    job_id, session = visit(one)
    assert visit(one, session)[0] == job_id != visit(other)[0]


def test_idempotency_scope_replaces_the_rule(start_daemon, start_backend):
    proxy = start_daemon(jobs_config(start_backend().address, {"idempotency_scope": ["X-Account"]}))
    first = ticket_for(proxy, {"X-Account": "a", "Authorization": "a", "X-API-Key": "a"})
    assert ticket_for(proxy, {"x_account": "a", "Authorization": "b", "X-API-Key": "b"}) == first
    assert ticket_for(proxy, {"X-Account": "b", "Authorization": "a", "X-API-Key": "a"}) != first


@pytest.mark.parametrize("name", ["Host", "X-Site"])
def test_a_scope_may_name_the_host_or_what_the_route_sets(start_daemon, start_backend, name):
    proxy = start_daemon(jobs_config(start_backend().address, {"idempotency_scope": name},
                                     route={"request_headers": {"set": {"X-Site": "$host"}}}))
    first, other, again = (ticket_for(proxy, {}, host=host) for host in ("a.test", "b.test", "a.test"))
    assert first == again != other


def test_success_names_the_answers_that_complete_a_job(start_daemon, start_backend):
    app = start_backend(lambda peer, asked: peer.send(response(status=int(asked.target[1:]))))
    proxy = start_daemon(jobs_config(app.address, {"success": ["3xx", 503]}))
    for status, state in ((302, "done"), (503, "done"), (200, "dead")):
        job_id = submit(proxy, target=f"/{status}")
        assert wait_for_state(proxy, job_id, state)["attempts"] == 1
        assert proxy.get(f"/_jobs/{job_id}/result").status == status


@pytest.mark.parametrize("log_format", ["combined", "json"])
def test_logs_show_only_the_start_of_a_ticket(start_daemon, start_backend, folder, log_format):
    config = jobs_config(start_backend().address, route={"host": "example.test"}, log={"format": log_format})
    config["routes"].append({"host": "files.test", "files": str(folder)})
    proxy = start_daemon(config)
    job_id = submit(proxy)
    ticket = f"/_jobs/{job_id}"
    asked = [request("GET", ticket), request("GET", f"/x/..//%5Fjobs/./{job_id}/result"),
             request("PUT", ticket), request("GET", ticket.upper(), host="other.test"),
             request("GET", f"http://other.test{ticket}"), request("GET", ticket, version="9.9"),
             request("GET", ticket, host="files.test"),
             request("GET", f"/login?next=%2F_jobs%2F{job_id}", host="other.test"),
             request("GET", "/", {"Referer": f"https://example.test{ticket}/result"}, host="other.test"),
             request("GET", ticket, {"Referer": f"https://example.test/progress?job={job_id}"})]
    for each in asked:
        proxy.connect().send(each).read_response()
    proxy.reload({"jobs": None, "routes": [{"respond": 200}]})
    proxy.get(ticket)
    proxy.get(f"/assets/{'a' * 32}.js")
    lines = "\n".join(proxy.access_lines(len(asked) + 3)).lower()
    assert lines.count(f"{job_id[:8]}...") == len(asked) + 2 and "a" * 32 in lines
    proxy.wait_for_log(f"505 .*/_jobs/{job_id[:8]}[.][.][.] ")
    assert job_id[8:16] not in lines + proxy.log().lower()


def test_the_start_of_an_id_in_the_log_finds_its_job(start_daemon, start_backend):
    proxy = start_daemon(jobs_config(start_backend(replies(response(status=400))).address))
    other = "0123456789abcdef" * 2
    job_id = submit(proxy, target=f"/share/_jobs/{other}")
    shown = proxy.wait_for_log(r"/_jobs/01234567\.\.\. is dead; `proxyctl jobs show (\w+)`")[1]
    assert shown == job_id[:8]
    for spelling in (shown, f"{shown.upper()}..."):
        assert json.loads(proxy.ctl("jobs", "show", spelling, "--json").stdout)["id"] == job_id
    assert "there is no job 01234567..." in proxy.ctl("jobs", "show", "01234567").stderr
    assert proxy.ctl("jobs", "purge", shown).returncode == 1


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_search_by_prefix_reads_past_its_first_page(start_redis, start_daemon, store):
    store = start_redis().url if store == "redis" else store
    proxy = start_daemon(jobs_config(f"127.0.0.1:{free_port()}", {"store": store}))
    clients = [proxy.connect().send(request("POST", body=b"job") * 6) for _ in range(50)]
    assert {client.read_response().status for client in clients for _ in range(6)} == {202}
    job_id = submit(proxy)
    assert json.loads(proxy.ctl("jobs", "show", job_id[:8], "--json").stdout)["id"] == job_id


@pytest.mark.parametrize("log_format", ["combined", "json"])
def test_logs_show_no_password_or_api_key(start_daemon, log_format):
    proxy = start_daemon({"routes": [{"respond": 200}], "log": {"format": log_format}})
    proxy.get("/", {"Referer": "https://me:hunter2@a.test/page"})
    proxy.get("/", host="me:hunter2@a.test")
    proxy.get("http://me:hunter2@a.test/form")
    for key in (b"hunter2:", b"hunter2a:", b"hunter2ab:"):
        proxy.get("/", {"Authorization": "Basic " + base64.b64encode(key).decode()})
    lines = "\n".join(proxy.access_lines(6))
    proxy.wait_for_log("a.test/form")
    assert "https://a.test/page" in lines and "hunter2" not in lines + proxy.log()


def test_logs_are_closed_to_other_users(start_daemon, folder):
    logs = {name: folder / f"{name}.log" for name in ("access", "error")}
    logs["access"].touch()
    logs["access"].chmod(0o644)
    daemon = start_daemon({"routes": [{"respond": 200}], "log": {name: str(logs[name]) for name in logs}})

    def modes():
        return [stat.S_IMODE(path.stat().st_mode) for path in logs.values()]

    assert modes() == [0o640, 0o640]
    logs["access"].unlink()
    logs["error"].chmod(0o604)
    assert daemon.ctl("reopen").returncode == 0
    assert modes() == [0o640, 0o604]
