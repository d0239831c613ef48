from ..model import Command, Peer, Site
from ..nginx import nginx_command

LARGE_BUFFERS = """proxy_buffer_size 64k;
      proxy_buffers 8 128k;
      proxy_busy_buffers_size 512k;
      proxy_temp_file_write_size 256k;"""
UPGRADE = """proxy_set_header Connection $http_connection;
      proxy_set_header Upgrade $http_upgrade;"""


def prepare(site: Site) -> Command:
    servers = " ".join(f"server {origin};" for origin in site.origins)
    tls = f"""ssl_certificate {site.folder}/cert.pem;
    ssl_certificate_key {site.folder}/key.pem;
    ssl_protocols TLSv1.2 TLSv1.3;"""
    return nginx_command(site.folder, f"""
  upstream origin {{
    {servers}
    keepalive {site.connections // 2};
    keepalive_requests 1000000000;
  }}
  server {{
    listen 127.0.0.1:{site.port} reuseport backlog=4096{" ssl http2" if site.tls else ""};
    {tls if site.tls else ""}
    location / {{
      proxy_pass http://origin;
      proxy_http_version 1.1;
      {UPGRADE if site.websockets else 'proxy_set_header Connection "";'}
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-For $remote_addr;
      proxy_set_header X-Forwarded-Proto $scheme;
      {LARGE_BUFFERS if site.large_bodies else ""}
    }}
  }}""", site.workers, site.connections)


PEERS = [Peer("nginx", prepare, can_queue=False)]
