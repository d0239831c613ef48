"""`Trailer` announces trailers, so it goes to the backend only with them."""
from harness import Mode, request


def test_only_a_streamed_request_announces_its_trailers(start_backend, start_daemon):
    backend = start_backend()
    proxy = start_daemon(Mode("auto", "loop").config(backend.address, routes=[
        {"path": "/streamed", "backend": "app", "buffer_request": False}, {"backend": "app"}]))
    for target in ("/streamed", "/buffered"):
        head = request("POST", target, {"Transfer-Encoding": "chunked", "Trailer": "X-Sum"})
        assert proxy.connect().send(head + b"2\r\nhi\r\n0\r\nX-Sum: 1\r\n\r\n").read_response().body == b"hi"
    assert ["Trailer" in seen for seen in backend.requests] == [True, False]
