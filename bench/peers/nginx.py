import shutil

from ..model import Command, Peer, Site

TEMP_KINDS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
LARGE_BUFFERS = """proxy_buffer_size 64k;
      proxy_buffers 8 128k;
      proxy_busy_buffers_size 512k;
      proxy_temp_file_write_size 256k;
      client_body_buffer_size 128k;"""
UPGRADE = """proxy_set_header Connection $http_connection;
      proxy_set_header Upgrade $http_upgrade;"""
GZIP = """gzip on;
      gzip_comp_level 4;
      gzip_types application/json;"""


def serve_files(site: Site) -> str:
    return f"""root {site.folder}/www;
      sendfile on;
      tcp_nopush on;
      open_file_cache max=1000;"""


def forward(site: Site) -> str:
    return f"""proxy_pass http://origin;
      proxy_http_version 1.1;
      {UPGRADE if site.websockets else 'proxy_set_header Connection "";'}
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-For $remote_addr;
      proxy_set_header X-Forwarded-Proto $scheme;
      {LARGE_BUFFERS if site.large_bodies else ""}"""


def prepare(site: Site) -> Command:
    """No access log, and no limit on a connection's requests."""
    temp_paths = " ".join(f"{kind}_temp_path {site.folder}/{kind};" for kind in TEMP_KINDS)
    servers = " ".join(f"server {origin};" for origin in site.origins)
    tls = f"""ssl_certificate {site.folder}/cert.pem;
    ssl_certificate_key {site.folder}/key.pem;
    ssl_protocols TLSv1.2 TLSv1.3;"""
    config = site.folder / "nginx.conf"
    config.write_text(f"""
daemon off;
worker_processes {site.workers};
pid {site.folder}/nginx.pid;
error_log stderr;
events {{ worker_connections {site.connections}; }}
http {{
  {temp_paths}
  access_log off;
  keepalive_requests 1000000000;
  upstream origin {{
    {servers}
    keepalive {site.connections // 2};
    keepalive_requests 1000000000;
  }}
  server {{
    listen 127.0.0.1:{site.port} reuseport backlog=4096{" ssl http2" if site.tls else ""};
    {tls if site.tls else ""}
    location / {{
      {serve_files(site) if site.files else forward(site)}
      {GZIP if site.gzip else ""}
    }}
  }}
}}
""")
    return [shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", config]


PEERS = [Peer("nginx", prepare, can_queue=False)]
