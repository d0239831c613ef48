"""The main job, with real programs on both sides."""
import hashlib
import random
import subprocess
import uuid

import pytest
import wsproto
from harness import EVERY_PROTOCOL, HTTP1_MATRIX, LOOP_DISPATCH, MATRIX, PATIENCE, request
from harness.load import lossless_wrk
from harness.protocols import PLAIN_HTTP2, TLS_HTTP1, TLS_HTTP2, over
from wsproto.events import AcceptConnection, BytesMessage, CloseConnection, Request

BODY = random.Random(1).randbytes(3_000_000)
RECEIPT = f"{len(BODY)} {hashlib.sha256(BODY).hexdigest()}\n"


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, timeout=PATIENCE, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def curl_command(proxy, path, *options):
    protocol = proxy.protocol
    version = {PLAIN_HTTP2: "--http2-prior-knowledge", TLS_HTTP2: "--http2"}.get(protocol, "--http1.1")
    trust = ["--cacert", proxy.authority_file] if protocol.is_tls else []
    return ["curl", "--disable", "--noproxy", "*", "--fail", "-sS", "--max-time", str(PATIENCE), version,
            *trust, *options, proxy.url + path]


def curl(*arguments, **options):
    return output_of(*curl_command(*arguments), **options)


@MATRIX
def test_curl_and_gunicorn(gunicorn, start_proxy, client_protocol):
    proxy = start_proxy(gunicorn, workers=2)
    page = curl(proxy, "/", "-H", "X_Forwarded_For: 10.0.0.1", "--write-out", "version %{http_version}")
    assert "X-Forwarded-For: 127.0.0.1\n" in page and f"X-Forwarded-Proto: {client_protocol.scheme}\n" in page
    assert page.endswith(f"version {client_protocol.version}")
    assert curl(proxy, "/upload", "--upload-file", "-", input=BODY) == RECEIPT  # of unknown length
    assert curl(proxy, "/upload", "--data-binary", "@-", input=BODY) == RECEIPT


@MATRIX
def test_h2load_and_gunicorn(gunicorn, start_proxy, client_protocol):
    version = ["--max-concurrent-streams=4"] if client_protocol.is_http2 else ["--h1"]
    report = output_of("h2load", "-n160", "-c16", *version, start_proxy(gunicorn, workers=2).url)
    assert "160 succeeded, 0 failed, 0 errored" in report and "160 2xx" in report, report


@pytest.mark.parametrize("worker", ["sync", "gthread"])
def test_wrk_and_gunicorn(start_gunicorn, start_proxy, worker):
    proxy = start_proxy(start_gunicorn("--worker-class", worker), workers=2)
    with lossless_wrk(proxy, 16):
        proxy.access_lines(500)


@LOOP_DISPATCH
@over(PLAIN_HTTP2, TLS_HTTP2)
def test_nghttp_and_gunicorn(gunicorn, start_proxy, folder):
    proxy = start_proxy(gunicorn)
    assert output_of("nghttp", "--multiply=50", f"{proxy.url}/missing") == "No such page.\n" * 50
    (folder / "body").write_bytes(BODY)
    receipts = output_of("nghttp", "--multiply=3", "--data", folder / "body", f"{proxy.url}/upload")
    assert receipts == RECEIPT * 3


@LOOP_DISPATCH
@over(TLS_HTTP1)
@pytest.mark.parametrize("version", ["-tls1_2", "-tls1_3"])
def test_openssl_and_gunicorn(gunicorn, start_proxy, version):
    proxy = start_proxy(gunicorn)
    pipeline = request() + request("POST", "/upload", {"Connection": "close"}, BODY)
    answers = output_of("openssl", "s_client", version, "-quiet", "-connect", f"127.0.0.1:{proxy.port}",
                        "-CAfile", proxy.authority_file, "-verify_return_error", input=pipeline)
    assert answers.count("HTTP/1.1 200 ") == 2 and "X-Forwarded-Proto: https\n" in answers
    assert answers.endswith(RECEIPT)


@LOOP_DISPATCH
@EVERY_PROTOCOL
def test_curl_gets_each_compressed_event_from_uvicorn_at_once(uvicorn, start_proxy):
    proxy, topic = start_proxy(uvicorn, route={"compress": True}), uuid.uuid4()
    command = curl_command(proxy, f"/events?{topic}", "--no-buffer", "--compressed")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as listener:
        assert listener.stdout.read(12) == b"data: open\n\n"
        curl(proxy, f"/publish?{topic}", "--data", "news")
        assert listener.stdout.read() == b"data: news\n\n"
    assert listener.returncode == 0


def websocket_events(client, engine):
    while data := client.read_some():
        engine.receive_data(data)
        yield from engine.events()


@HTTP1_MATRIX
def test_a_websocket_to_uvicorn(uvicorn, start_proxy, client_protocol):
    client, engine = start_proxy(uvicorn).connect(), wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
    events = websocket_events(client, engine)
    client.send(engine.send(Request("example.test", "/socket")))
    assert isinstance(next(events), AcceptConnection)
    assert next(events).data == client_protocol.scheme

    client.send(engine.send(BytesMessage(BODY[:300_000])))
    echoed = b""
    while len(echoed) < 300_000:
        echoed += next(events).data
    assert echoed == BODY[:300_000]

    client.send(engine.send(CloseConnection(1000)))
    assert [event.code for event in events] == [1000]
