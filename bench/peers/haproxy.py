import shutil

from ..model import Command, Peer, Site


def prepare(site: Site) -> Command:
    """With proxyd's default timeouts and retries, and dropping requests whose clients have left."""
    limit = f"maxconn {site.slots}" if site.slots else ""
    full = f"http-request return status 503 if {{ queue ge {site.queue_size} }}" if site.slots else ""
    servers = "\n  ".join(f"server s{number} {origin} {limit}" for number, origin in enumerate(site.origins))
    config = site.folder / "haproxy.cfg"
    config.write_text(f"""
global
  nbthread {site.workers}
  maxconn {min(site.connections, 8192)}
listen site
  mode http
  bind 127.0.0.1:{site.port}
  option forwardfor
  option abortonclose
  option redispatch 1
  retries 2
  retry-on conn-failure empty-response
  http-reuse always
  balance leastconn
  timeout client 30s
  timeout connect 5s
  timeout server 60s
  timeout queue 10s
  {full}
  {servers}
""")
    return [shutil.which("haproxy") or "/usr/sbin/haproxy", "-db", "-f", config]


PEERS = [Peer("haproxy", prepare)]
