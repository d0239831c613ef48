"""Messages that bend the grammar, yet have one meaning, are served and written afresh."""
from harness import LOOP_DISPATCH, MATRIX, chunked, replies, request, response
from harness.frames import DATA, END_HEADERS, END_STREAM, HEADERS, block, frame, post
from harness.jobs import jobs_config, submit, wait_for_state

CHUNKED = {"Transfer-Encoding": "chunked"}
CONTROLS = "a" + "".join(chr(byte) for byte in [*range(1, 32), 127] if chr(byte) not in "\r\n") + "b"


def test_heads_with_bare_line_feeds_are_served(site):
    client = site[0].connect().send(b"\nPOST / HTTP/1.1\nHost: a\nContent-Length: 3\n\nb\r\n")
    client.send(request("GET", "/2") + b"GET /3 HTTP/1.1\nHost: a\n")
    assert [client.read_response().body for _ in range(2)] == [b"b\r\n", b"/2"]
    assert client.send(b"\n").read_response().body == b"/3"


@LOOP_DISPATCH
def test_extra_spaces_in_a_request_are_dropped(site):
    head = b"POST  /a  HTTP/1.1 \r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert site[0].connect().send(head + b"1 \r\no\r\n1\t;a\r\nk\r\n0 \r\n\r\n").read_response().body == b"ok"
    assert site[1].requests[0].line == "POST /a HTTP/1.1"


@MATRIX
def test_control_bytes_in_values_pass_both_ways(start_backend, start_proxy):
    odd = {"x-odd": CONTROLS}
    backend = start_backend(replies(response(None, odd, status=103)
                                    + response(chunked(b"ok", trailers=odd), {**CHUNKED, **odd})))
    client = start_proxy(backend, route={"buffer_request": False}).connect().begin_unsized(fields=odd)
    client.send_body(b"body")
    client.end_body(odd)
    hint, reply = client.read_response(), client.read_response()
    for message in (backend.requests[0], reply):
        assert (message["x-odd"], message.trailers) == (CONTROLS, [("x-odd", CONTROLS)])
    assert hint["x-odd"] == CONTROLS


def test_control_bytes_survive_a_job_and_its_result(start_backend, start_daemon):
    app = start_backend(replies(response(fields={"X-Odd": CONTROLS}).replace(b"Scripted", b"O\1K")))
    proxy = start_daemon(jobs_config(app.address))
    job_id = submit(proxy, fields={"X-Odd": CONTROLS})
    wait_for_state(proxy, job_id, "done")
    assert app.requests[0]["X-Odd"] == proxy.get(f"/_jobs/{job_id}/result")["X-Odd"] == CONTROLS


@LOOP_DISPATCH
def test_space_around_an_http2_value_is_trimmed(start_backend, start_proxy, connect):
    backend = start_backend()
    fields = [("authorization", "Bearer "), ("x-a", "\t a b\t"), ("x-b", " "), ("te", "trailers "),
              ("cookie", "a=1 "), ("cookie", " b=2")]
    wire = connect(start_proxy(backend, route={"buffer_request": False}))
    wire.send(post(fields=fields), frame(DATA, 0, 1, b"ok"),
              frame(HEADERS, END_HEADERS | END_STREAM, 1, block([("x-sum", " 2 ")])))
    assert wire.answer() == (200, b"ok")
    seen, = backend.requests
    assert [seen[name] for name in ("Authorization", "X-A", "X-B", "TE", "Cookie")] == [
        "Bearer", "a b", "", "trailers", "a=1; b=2"]
    assert seen.trailers == [("x-sum", "2")]


ODD_RESPONSES = [
    b"HTTP/1.1  200  OK\r\nContent-Length: 2\r\n\r\nok",
    b"\r\n" + response(),
    b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
    response(fields={"Content-Length": "2, 2"}),
    response(fields={"X-A ": "1"}),
    response(b"2 \r\nok\r\n0\r\n\r\n", CHUNKED),
    response(b"2\nok\n0\n\n", CHUNKED),
    response(chunked(b"ok"), {**CHUNKED, "Content-Length": 1}),
]


@MATRIX
def test_odd_framing_is_served_and_ends_the_backends_connection(start_backend, start_proxy):
    answers = iter([*ODD_RESPONSES, response(), response()])
    backend = start_backend(lambda peer, _request: peer.send(next(answers)))
    client = start_proxy(backend).connect()
    for count, sent in enumerate([*ODD_RESPONSES, "regular"], 1):
        assert (client.get().body, len(backend.peers)) == (b"ok", count), sent
    assert (client.get().body, len(backend.peers)) == (b"ok", count)
