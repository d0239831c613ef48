"""nginx, which is both a peer and the origin behind every peer."""
import shutil
from pathlib import Path

from .model import Command

TEMP_KINDS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def nginx_command(folder: Path, http: str, workers: int = 1, connections: int = 4096) -> Command:
    """No access log, no limit on a connection's requests, and `http` in the http block."""
    temp_paths = " ".join(f"{kind}_temp_path {folder}/{kind};" for kind in TEMP_KINDS)
    (folder / "nginx.conf").write_text(f"""
daemon off;
worker_processes {workers};
pid {folder}/nginx.pid;
error_log stderr;
events {{ worker_connections {connections}; }}
http {{
  {temp_paths}
  access_log off;
  keepalive_requests 1000000000;
  {http}
}}
""")
    return [shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]


def origin_command(folder: Path, port: int, body_bytes: int, connections: int) -> Command:
    """Answers from memory where nginx's parser allows it, since the origin shares a core with the load."""
    if body_bytes <= 4000:
        answer = f'return 200 "{"x" * body_bytes}";'
    else:
        (folder / "index.html").write_bytes(b"x" * body_bytes)
        answer = f"root {folder}; sendfile on; open_file_cache max=8;"
    return nginx_command(folder, f"server {{ listen 127.0.0.1:{port} backlog=4096; {answer} }}",
                         connections=connections)
