import json
import subprocess
from dataclasses import replace
from functools import partial
from typing import Any

from ..browser import LOGIN
from ..model import Command, Peer, Site


def action(site: Site) -> dict[str, object]:
    if site.php:
        return {"php": {"root": f"{site.folder}/www", "backend": site.origins[0]}}
    return {"files": f"{site.folder}/www"} if site.files else {"backend": "origin"}


def prepare(site: Site, io: str = "auto", order: str = "adaptive", auto_slots: bool = False,
            **sections: object) -> Command:
    """`sections` replace the top-level keys of the same names."""
    tls = {"certificates": [{"cert": "cert.pem", "key": "key.pem"}]} if site.tls else False
    dispatch = "threads" if site.threads else "loop"
    slots = "auto" if auto_slots else site.slots or "off"
    backend = {"servers": site.origins, "dispatch": dispatch, "slots": slots,
               "queue": {"size": site.queue_size, "order": order},
               **({"protocol": "http2"} if site.grpc else {})}
    extras = {"compress": site.gzip, "cache": site.cached}
    config = site.folder / "proxyd.yaml"
    config.write_text(json.dumps({
        "workers": site.workers,
        "io": io,
        "control": "control.sock",
        "state_dir": "state",
        "log": {"access": "access.log", "format": site.log_format} if site.log_format else {"access": "off"},
        "listeners": [{"address": f"127.0.0.1:{site.port}", "tls": tls}],
        **({} if site.php else {"backends": {"origin": backend}}),
        **({"cache": site.cache_bounds} if site.cache_bounds else {}),
        "routes": [action(site) | {key: True for key, is_on in extras.items() if is_on}],
        **sections,
    }, indent=2))
    return [site.programs / "proxyd", "-c", config]


def with_threads(site: Site) -> Command:
    """Every client may wait for a thread. The default queue would refuse most of a crowd."""
    return prepare(replace(site, threads=True), thread_pools={"backend": {"queue": site.connections}})


def with_limits(site: Site) -> Command:
    """The default per-IP limits, from which loopback is no longer exempt, and slots that leave no queue."""
    return prepare(replace(site, slots=site.slots or 256), clients={"per_ip": {"exempt": []}})


def with_conditions(site: Site) -> Command:
    """One condition of each kind, and a rate that is never reached. A request that fails one gets 404."""
    when = {"$http_x_api_key": True, "$cookie_lang": ["en", "de"], "$http_user_agent": "~^Mozilla/"}
    return prepare(site, routes=[{"when": when, "rate": "10000000/s", "rate_key": "$http_x_api_key",
                                  "backend": "origin"}])


def with_password(site: Site) -> Command:
    (site.folder / "users").write_text(LOGIN)
    return prepare(site, routes=[{"auth": {"basic": "users"}, "backend": "origin"}])


def with_rate(site: Site, **sections: object) -> Command:
    """A rate by address that counts loopback too, and is never reached."""
    return prepare(site, "auto", "adaptive", False, routes=[{"backend": "origin", "rate": "1000000/s"}],
                   clients={"per_ip": {"exempt": [], "connections": "off", "requests": "off"}}, **sections)


def fleet_of(site: Site) -> dict[str, str]:
    return {"redis": f"redis://127.0.0.1:{site.redis_port}"}


def status(site: Site) -> Any:
    """What `proxyctl status --json` says of the proxyd that serves the site."""
    command: Command = [site.programs / "proxyctl", "-s", site.folder / "control.sock", "status", "--json"]
    return json.loads(subprocess.check_output(command))


PEERS = [
    Peer("proxyd", prepare),
    Peer("proxyd-io_uring", partial(prepare, io="io_uring")),
    Peer("proxyd-epoll", partial(prepare, io="epoll")),
    Peer("proxyd-threads", with_threads),
    Peer("proxyd-fifo", partial(prepare, order="fifo")),
    Peer("proxyd-auto", partial(prepare, auto_slots=True)),
    Peer("proxyd-log-combined", partial(prepare, log={"access": "access.log", "format": "combined"})),
    Peer("proxyd-log-json", partial(prepare, log={"access": "access.log", "format": "json"})),
    Peer("proxyd-limits", with_limits),
    Peer("proxyd-conditions", with_conditions),
    Peer("proxyd-password", with_password),
    Peer("proxyd-rate", with_rate),
    Peer("proxyd-fleet", lambda site: prepare(site, fleet=fleet_of(site))),
    Peer("proxyd-fleet-rate", lambda site: with_rate(site, fleet=fleet_of(site))),
]
