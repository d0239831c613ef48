from ..model import Command, Peer, Site
from ..nginx import nginx_command


def prepare(site: Site) -> Command:
    servers = " ".join(f"server {origin};" for origin in site.origins)
    return nginx_command(site.folder, f"""
  upstream origin {{
    {servers}
    keepalive 1024;
    keepalive_requests 1000000000;
  }}
  server {{
    listen 127.0.0.1:{site.port} reuseport backlog=4096;
    location / {{
      proxy_pass http://origin;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-For $remote_addr;
      proxy_set_header X-Forwarded-Proto $scheme;
    }}
  }}""", site.workers, site.connections)


PEERS = [Peer("nginx", prepare, can_queue=False)]
