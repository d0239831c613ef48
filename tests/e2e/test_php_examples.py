"""The PHP configs in conf/examples do what their comments say, with a real FPM and look-alike sites."""
from pathlib import Path

import pytest
from harness.fpm import check_outcomes, report, write_tree

EXAMPLES = Path(__file__).resolve().parents[2] / "conf/examples"
INDEX = "ran index.php"


@pytest.fixture
def start_example(new_daemon, fpm, folder):
    """Runs an example with `folder` in place of its own. Loopback is not exempt from its rates."""
    def start(name, own_folder):
        daemon = new_daemon({})
        text = (EXAMPLES / name).read_text().replace(own_folder, str(folder))
        text = text.replace('":80"', f"127.0.0.1:{daemon.port}")
        text = text.replace("unix:/run/php/php-fpm.sock", fpm.unix_address)
        text = text.replace("10/m", "10/h")  # A slow test would earn another request.
        text += "clients: {per_ip: {exempt: []}}\n"
        daemon.config_path.write_text(f"{text}workers: 1\ncontrol: control.sock\nstate_dir: state\n")
        return daemon.start()
    return start


@pytest.fixture
def wordpress(start_example, folder):
    write_tree(folder, scripts=[
        "index.php", "wp-login.php", "wp-cron.php", "xmlrpc.php", "wp-config.php", "wp-config.php.bak",
        ".htaccess", "wp-admin/index.php", "wp-admin/admin-ajax.php", "wp-admin/includes/file.php",
        "wp-includes/version.php", "wp-includes/js/tinymce/wp-tinymce.php", "wp-content/debug.log",
        "wp-content/uploads/2027/shell.php", "wp-content/uploads/index.php",
    ], files=["wp-content/uploads/2027/photo.jpg", "wp-includes/js/wp-embed.js"])
    return start_example("wordpress.yaml", "/srv/wordpress")


def test_wordpress_pages_and_files(wordpress, folder):
    check_outcomes(wordpress, folder, {
        "/": INDEX, "/2027/01/hello-world/": INDEX, "/wp-json/wp/v2/posts": INDEX, "/robots.txt": INDEX,
        "/wp-admin": 301, "/wp-admin/": "ran wp-admin/index.php", "/wp-cron.php": "ran wp-cron.php",
        "/wp-admin/admin-ajax.php?action=a": "ran wp-admin/admin-ajax.php",
        "/wp-includes/js/tinymce/wp-tinymce.php": "ran wp-includes/js/tinymce/wp-tinymce.php",
        "/wp-includes/js/wp-embed.js": "sent wp-includes/js/wp-embed.js",
        "/wp-content/uploads/2027/photo.jpg": "sent wp-content/uploads/2027/photo.jpg"})
    page = wordpress.get("/hello-world/?a=b", {"Accept-Encoding": "gzip"})
    seen = report(page)["variables"]
    assert "nginx" in seen["SERVER_SOFTWARE"] and seen["REQUEST_URI"] == "/hello-world/?a=b"
    (folder / "large.js").write_text("run();" * 100)
    assert wordpress.get("/large.js", {"Accept-Encoding": "gzip"})["Content-Encoding"] == "gzip"


def test_wordpress_refusals(wordpress, folder):
    refused = ["/xmlrpc.php", "/xmlrpc.php/x", "//xmlrpc.php", "/wp-config.php", "/wp-content/debug.log",
               "/wp-admin/includes/file.php", "/wp-includes/version.php", "/wp-includes/version.php/x"]
    uploads = ["/wp-content/uploads/", "/wp-content/uploads/2027/shell.php",
               "/wp-content/uploads/2027/shell.php/x", "/wp-content//uploads/2027/photo.jpg/x.php"]
    check_outcomes(wordpress, folder, {**dict.fromkeys(refused, 403), **dict.fromkeys(uploads, 404),
                                       "/wp-config.php.bak": INDEX, "/.htaccess": INDEX})
    check_outcomes(wordpress, folder, {**dict.fromkeys(refused, 403), **dict.fromkeys(uploads, 405)}, "POST")


def test_wordpress_slows_the_guessing_of_passwords(wordpress, folder):
    statuses = [wordpress.ask("POST", "/wp-login.php", {}, b"pwd=guess").status for _ in range(15)]
    assert statuses[0] == 200 and statuses[-1] == 429
    check_outcomes(wordpress, folder, {"/wp-login.php/x": 429, "//wp-%6cogin.php": 429}, "POST")
    check_outcomes(wordpress, folder, {"/wp-login.php": "ran wp-login.php"})


def test_laravel(start_example, folder):
    release = write_tree(folder / "releases/1", scripts=[".env", "vendor/autoload.php", "public/index.php"],
                         files=["public/robots.txt", "public/build/assets/app-4ed993c7.js"])
    write_tree(folder / "shared/storage/app", scripts=["public/shell.php", "private.txt"],
               files=["public/avatar.png"])
    (folder / "current").symlink_to("releases/1")
    (release / "storage").symlink_to(folder / "shared/storage")
    (release / "public/storage").symlink_to(release / "storage/app/public")
    proxy = start_example("laravel.yaml", "/srv/app")

    check_outcomes(proxy, release / "public", {
        "/": INDEX, "/about": INDEX, "/livewire/livewire.js": INDEX, "/robots.txt": "sent public/robots.txt",
        "/.env": INDEX, "/vendor/autoload.php": INDEX, "/storage/avatar.png": "sent public/avatar.png",
        "/storage/shell.php": 404, "/storage/avatar.png/x.php": 404, "/storage/../private.txt": INDEX,
        "/index.php": 404, "/index.php/about": 404, "/index.phpabout": 404, "/build/assets/old.js": 404})
    assert "immutable" in proxy.get("/build/assets/app-4ed993c7.js")["Cache-Control"]
    # Symfony finds the page by removing SCRIPT_NAME's folder from REQUEST_URI.
    seen = report(proxy.ask("PATCH", "/users/7?a=b", {}, b"{}"))["variables"]
    assert (seen["SCRIPT_NAME"], seen["REQUEST_URI"]) == ("/index.php", "/users/7?a=b")
