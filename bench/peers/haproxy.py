import shutil
from functools import partial

from ..model import Command, Peer, Site
from ..origin import LIFETIME_SECONDS

# As proxyd does by default: drop requests whose clients have left, and try another server. These cost CPU,
# since HAProxy copies each request that it may retry, so it has them only where a scenario depends on them.
RESILIENCE = """option abortonclose
  option redispatch 1
  retries 2
  retry-on conn-failure empty-response
  balance leastconn"""
STORE = f"""cache pages
  total-max-size 64
  max-age {LIFETIME_SECONDS}"""
USE_CACHE = """http-request cache-use pages
  http-response cache-store pages"""


def prepare(site: Site, tuning: str = "", option: str = "") -> Command:
    """With proxyd's default timeouts."""
    limit = f"maxconn {site.slots}" if site.slots else ""
    full = f"http-request return status 503 if {{ queue ge {site.queue_size} }}" if site.slots else ""
    protocol = "proto h2" if site.grpc else ""
    servers = "\n  ".join(" ".join(filter(None, (f"server s{number}", origin, limit, protocol)))
                          for number, origin in enumerate(site.origins))
    tls = f"ssl crt {site.folder}/cert.pem alpn h2,http/1.1" if site.tls else ""
    if site.tls:
        shutil.copy(site.folder / "key.pem", site.folder / "cert.pem.key")  # where HAProxy looks for it
    config = site.folder / "haproxy.cfg"
    config.write_text(f"""
global
  nbthread {site.workers}
  maxconn {min(site.connections, 8192)}
  {tuning}
{STORE if site.cached else ""}
listen site
  mode http
  bind 127.0.0.1:{site.port} {tls or protocol}
  {option}
  {USE_CACHE if site.cached else ""}
  option forwardfor
  http-request set-header X-Forwarded-Proto {"https" if site.tls else "http"}
  http-reuse always
  {RESILIENCE if site.slots or site.more_origin_ports else ""}
  timeout client 30s
  timeout connect 5s
  timeout server 60s
  timeout queue 10s
  {full}
  {servers}
""")
    return [shutil.which("haproxy") or "/usr/sbin/haproxy", "-db", "-f", config]


PEERS = [
    Peer("haproxy", prepare),
    # Which of these is better for large bodies depends on the kernel, so both are measured.
    Peer("haproxy-splice", partial(prepare, tuning="tune.pipesize 524288", option="option splice-response")),
    Peer("haproxy-buffers", partial(prepare, tuning="tune.bufsize 262144")),
]
