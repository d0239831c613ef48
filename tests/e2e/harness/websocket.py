"""The WebSocket handshake. proxyd reads no frames, so the tests send plain bytes after it."""
from .backend import echo, response

UPGRADE = {"Connection": "keep-alive, Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}
SWITCH = response(None, {"Connection": "Upgrade", "Upgrade": "websocket",
                         "Sec-WebSocket-Accept": "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="}, status=101)


def echo_tunnel(peer, request):
    """A script that accepts a handshake, echoes until the end of input, and then says `bye`."""
    if "Upgrade" not in request:
        return echo(peer, request)
    peer.socket.settimeout(None)
    peer.send(SWITCH)
    while data := peer.read_some():
        peer.send(data)
    peer.send(b"bye").close()


def open_tunnel(daemon):
    client = daemon.connect()
    assert client.get("/socket", UPGRADE).status == 101
    return client
