"""What `proxyd -t` and `-T` say of `php`, `script` and `params`."""
import pytest
from harness import run
from harness.cgi_backend import BOTH_PROTOCOLS

PHP = {"root": "/srv/app", "backend": "app"}
FASTCGI = {"protocol": "fastcgi"}


@pytest.fixture
def check(new_daemon):
    """Runs proxyd with `option` on a config with one backend, `app`, and one route."""
    def check(backend, route, option="-t"):
        backends = {"app": {"servers": ["127.0.0.1:9000"], **backend}}
        return run("proxyd", option, "-c", new_daemon({"backends": backends, "routes": [route]}).config_path)
    return check


@pytest.mark.parametrize("backend, route, words", [
    ({"protocol": "fastcgi", "dispatch": "threads"}, {"php": PHP}, ["dispatch", "protocol"]),
    ({"protocol": "uwsgi", "dispatch": "threads"}, {"backend": "app"}, ["dispatch", "protocol"]),
    ({"protocol": "fcgi"}, {"backend": "app"}, ["protocol", "fastcgi"]),
    ({}, {"php": PHP}, ["php", "fastcgi"]),
    ({"protocol": "uwsgi"}, {"php": PHP}, ["php", "fastcgi"]),
    ({}, {"backend": "app", "script": "/a.php"}, ["script", "fastcgi"]),
    ({"protocol": "uwsgi"}, {"backend": "app", "script": "/a.php"}, ["script", "fastcgi"]),
    ({"protocol": "uwsgi"}, {"backend": "app", "params": {"CONTENT_LENGTH": "0"}}, ["CONTENT_LENGTH"]),
    (FASTCGI, {"php": {"backend": "app"}}, ["root"]),
    (FASTCGI, {"php": {**PHP, "index": "index.html"}}, ["index", ".php"]),
    (FASTCGI, {"php": {**PHP, "fallback": "/photo.jpg"}}, ["fallback", ".php"]),
    ({}, {"php": "/srv/app"}, ["php: {root:", "backend:"]),
    ({}, {"php": {**PHP, "backend": "http://127.0.0.1:9000"}}, ["HTTP server", "PHP-FPM"]),
    ({}, {"backend": "uwsgi://127.0.0.1:9000"}, ["address alone", "protocol: uwsgi"]),
    ({"servers": ["uwsgi://127.0.0.1:9000"]}, {"backend": "app"}, ["address alone", "protocol: uwsgi"]),
    (FASTCGI, {"backend": "app", "script": "$document_root/a.php"}, ["document_root", "write `php`"]),
    (FASTCGI, {"backend": "app", "params": {"SCRIPT_FILENAME": "/srv/$arg_f"}}, ["client could choose"]),
    (FASTCGI, {"backend": "app", "params": {"PHP_VALUE": "a=1\nb=$nothing"}}, ["nothing"]),
], ids=lambda value: "-".join(value) if isinstance(value, list) else "")
def test_a_config_mistake_is_named(check, backend, route, words):
    result = check(backend, route)
    message = result.stderr.split("\n")[0].lower()
    assert result.returncode == 1 and all(word.lower() in message for word in words), result.stderr


@pytest.mark.parametrize("script, is_risky", [
    ("/srv$uri", True), ("/srv$1", True), ("/srv$name", True), ("/srv/index.php", False)])
def test_a_script_that_the_path_chooses_gets_a_warning(check, script, is_risky):
    result = check(FASTCGI, {"path_regex": r"^(?<name>/.*\.php)$", "backend": "app", "script": script})
    assert (result.returncode, "may run an uploaded file" in result.stderr) == (0, is_risky), result.stderr


def test_params_may_name_a_fixed_script(check):
    assert check(FASTCGI, {"backend": "app", "params": {"SCRIPT_FILENAME": "/srv/index.php"}}).returncode == 0


@BOTH_PROTOCOLS
def test_a_header_that_would_be_dropped_gets_a_warning(check, protocol):
    route = {"backend": "app", "request_headers": {"set": {"X_User": "a", "X-A": "b"}, "add": {"X_B": "c"}}}
    result = check({"protocol": protocol}, route)
    first, second = (line for line in result.stderr.split("\n") if "write `params`" in line)
    assert result.returncode == 0 and "X_User" in first and "X_B" in second
    assert "params" not in check({}, route).stderr


def test_the_dump_hides_a_password_in_params(check):
    params = {"DB_PASSWORD": "hunter2", "DATABASE_URL": "mysql://app:hunter2@db/app", "STAGE": "canary"}
    result = check(FASTCGI, {"backend": "app", "params": params}, "-T")
    assert result.returncode == 0 and "hunter2" not in result.stdout + result.stderr, result
    assert "DB_PASSWORD" in result.stdout and "canary" in result.stdout
