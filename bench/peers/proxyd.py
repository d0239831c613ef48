import json
from functools import partial

from ..model import Command, Peer, Site


def prepare(site: Site, io: str, dispatch: str, order: str = "adaptive") -> Command:
    config = site.folder / "proxyd.yaml"
    config.write_text(json.dumps({
        "workers": site.workers,
        "io": io,
        "control": "control.sock",
        "state_dir": "state",
        "log": {"access": "off"},
        "listeners": [f"127.0.0.1:{site.port}"],
        "backends": {"origin": {"servers": site.origins, "dispatch": dispatch, "slots": site.slots or "off",
                                "queue": {"size": site.queue_size, "order": order}}},
        "routes": [{"backend": "origin"}],
    }))
    return [site.programs / "proxyd", "-c", config]


PEERS = [
    Peer("proxyd", partial(prepare, io="auto", dispatch="loop")),
    Peer("proxyd-io_uring", partial(prepare, io="io_uring", dispatch="loop")),
    Peer("proxyd-epoll", partial(prepare, io="epoll", dispatch="loop")),
    Peer("proxyd-threads", partial(prepare, io="auto", dispatch="threads")),
    Peer("proxyd-fifo", partial(prepare, io="auto", dispatch="loop", order="fifo")),
]
