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
# Without open_file_cache, each hit would open and close its file.
USE_CACHE = """proxy_cache pages;
      open_file_cache max=1000;"""
# The CGI variables that proxyd sends, and the forwarding fields of the other loads.
FASTCGI_PARAMS = {
    "REQUEST_METHOD": "$request_method",
    "QUERY_STRING": "$query_string",
    "REQUEST_URI": "$request_uri",
    "SCRIPT_NAME": "$fastcgi_script_name",
    "PATH_INFO": "$path_info if_not_empty",
    "DOCUMENT_URI": "$document_uri",
    "SCRIPT_FILENAME": "$document_root$fastcgi_script_name",
    "DOCUMENT_ROOT": "$document_root",
    "REDIRECT_STATUS": "200",
    "CONTENT_TYPE": "$content_type if_not_empty",
    "CONTENT_LENGTH": "$content_length if_not_empty",
    "REMOTE_ADDR": "$remote_addr",
    "REMOTE_PORT": "$remote_port",
    "REQUEST_SCHEME": "$scheme",
    "HTTPS": "$https if_not_empty",
    "SERVER_NAME": "$host",
    "SERVER_ADDR": "$server_addr",
    "SERVER_PORT": "$server_port",
    "SERVER_PROTOCOL": "$server_protocol",
    "GATEWAY_INTERFACE": "CGI/1.1",
    "SERVER_SOFTWARE": "nginx",
    "HTTP_PROXY": '"" if_not_empty',
    "HTTP_X_FORWARDED_FOR": "$remote_addr",
    "HTTP_X_FORWARDED_PROTO": "$scheme",
}
CALL_GRPC = """grpc_pass grpc://origin;
      grpc_set_header Host $http_host;
      grpc_set_header X-Forwarded-For $remote_addr;
      grpc_set_header X-Forwarded-Proto $scheme;"""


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


def run_php(site: Site) -> str:
    """Only a script that exists is run. try_files empties $fastcgi_path_info, so that is saved first."""
    params = "\n      ".join(f"fastcgi_param {name} {value};" for name, value in FASTCGI_PARAMS.items())
    return rf"""root {site.folder}/www;
      open_file_cache max=1000;
      fastcgi_split_path_info ^(.+?\.php)(/.*)$;
      set $path_info $fastcgi_path_info;
      try_files $fastcgi_script_name =404;
      fastcgi_pass origin;
      {params}"""


def action(site: Site) -> str:
    if site.php:
        return run_php(site)
    if site.grpc:
        return CALL_GRPC
    return serve_files(site) if site.files else forward(site)


def prepare(site: Site) -> Command:
    """No access log, and no limit on a connection's requests."""
    temp_paths = " ".join(f"{kind}_temp_path {site.folder}/{kind};" for kind in TEMP_KINDS)
    servers = " ".join(f"server {origin};" for origin in site.origins)
    tls = f"""ssl_certificate {site.folder}/cert.pem;
    ssl_certificate_key {site.folder}/key.pem;
    ssl_protocols TLSv1.2 TLSv1.3;"""
    pool = f"""keepalive {site.connections // 2};
    keepalive_requests 1000000000;"""
    protocols = " ssl http2" if site.tls else " http2" if site.grpc else ""
    store = f"proxy_cache_path {site.folder}/cache keys_zone=pages:8m max_size=1g use_temp_path=off;"
    location = r"~ \.php(/|$)" if site.php else "/"
    config = site.folder / "nginx.conf"
    config.write_text(f"""
daemon off;
worker_processes {site.workers};
pid {site.folder}/nginx.pid;
error_log stderr;
{"pcre_jit on;" if site.php else ""}
events {{ worker_connections {site.connections}; }}
http {{
  {temp_paths}
  {store if site.cached else ""}
  access_log off;
  keepalive_requests 1000000000;
  upstream origin {{
    {servers}
    {"" if site.php else pool}
  }}
  server {{
    listen 127.0.0.1:{site.port} reuseport backlog=4096{protocols};
    {tls if site.tls else ""}
    location {location} {{
      {action(site)}
      {GZIP if site.gzip else ""}
      {USE_CACHE if site.cached else ""}
    }}
  }}
}}
""")
    return [shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", config]


PEERS = [Peer("nginx", prepare, can_queue=False)]
