"""PHP-FPM, and the page that it runs."""
import os
import shutil
import socket

from .model import Command, Site

FPM = "php-fpm8.2"
CHILDREN = 4  # They share one core, so more would only take turns.

# A proxy that sent less would do less work, so it gets an error.
SCRIPT = b"""<?php
if (!isset($_SERVER['HTTP_X_FORWARDED_FOR'], $_SERVER['HTTP_X_FORWARDED_PROTO'], $_SERVER['HTTP_HOST'],
           $_SERVER['REMOTE_ADDR'], $_SERVER['REQUEST_URI'], $_SERVER['SERVER_NAME'], $_COOKIE['session'])) {
    http_response_code(400);
    exit;
}
header('Content-Type: text/html; charset=UTF-8');
header('Cache-Control: no-store');
?>
"""


def fpm_command(site: Site, body: bytes) -> Command:
    """Writes the script under the site's www/. Like most pages, it does not give its length."""
    (site.folder / "www").mkdir()
    (site.folder / "www" / site.page).write_bytes(SCRIPT + body)
    # Under root, each proxy's workers run as a user of its own choosing.
    access = "user = nobody\nlisten.mode = 0666" if os.geteuid() == 0 else "listen.mode = 0600"
    config = site.folder / "fpm.conf"
    config.write_text(f"""
[global]
error_log = {site.folder}/fpm.log
[site]
listen = {site.fpm_socket}
listen.backlog = 4096
{access}
pm = static
pm.max_children = {CHILDREN}
""")
    # By default, OPcache leaves out a script that is under 2 s old.
    settings = ("zend_extension=opcache", "opcache.file_update_protection=0", "expose_php=0")
    return [shutil.which(FPM) or f"/usr/sbin/{FPM}", "--nodaemonize", "--force-stderr", "--no-php-ini",
            *(word for setting in settings for word in ("-d", setting)), "--fpm-config", config]


def fpm_listens(site: Site) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(site.fpm_socket)) == 0
