import json
import shutil

from ..model import Command, Peer, Site
from ..server import BenchError


def prepare(site: Site) -> Command:
    """h2o adds the forwarding fields by default, and has no buffer sizes to tune."""
    if site.more_origin_ports:
        raise BenchError("h2o 2.2 cannot balance over several servers")
    tls = {"certificate-file": f"{site.folder}/cert.pem", "key-file": f"{site.folder}/key.pem",
           "ocsp-update-interval": 0}
    action = ({"file.dir": f"{site.folder}/www"} if site.files
              else {"proxy.reverse.url": f"http://{site.origins[0]}/"})
    config = site.folder / "h2o.conf"
    config.write_text(json.dumps({
        "num-threads": site.workers,
        "max-connections": site.connections,
        "listen": {"host": "127.0.0.1", "port": site.port, **({"ssl": tls} if site.tls else {})},
        "http1-request-timeout": 75,
        "http2-idle-timeout": 75,
        "proxy.preserve-host": "ON",
        "proxy.timeout.keepalive": 60_000,
        "proxy.websocket": "ON" if site.websockets else "OFF",
        "hosts": {"default": {"paths": {"/": action}}},
    }, indent=2))
    return [shutil.which("h2o") or "/usr/bin/h2o", "-c", config]


PEERS = [Peer("h2o", prepare, can_queue=False)]
