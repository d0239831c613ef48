"""Fixtures own every process, socket and folder, and release them in reverse order of creation."""
import contextlib
import functools
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Backend, Daemon, Gunicorn, Mode, Node, Uvicorn  # noqa: E402
from harness.acme import AcmeServer  # noqa: E402
from harness.acme_hook import DnsHook  # noqa: E402
from harness.acme_site import HttpsSite  # noqa: E402
from harness.cgi_backend import CgiBackend  # noqa: E402
from harness.clock import Clock  # noqa: E402
from harness.daemon import program  # noqa: E402
from harness.dns import NameServer  # noqa: E402
from harness.fpm import Fpm  # noqa: E402
from harness.frames import LARGEST, Wire  # noqa: E402
from harness.private_host import PrivateHost  # noqa: E402
from harness.protocols import PLAIN_HTTP1  # noqa: E402
from harness.redis import Redis, RedisTls  # noqa: E402
from harness.sanitizers import Reports  # noqa: E402
from harness.sentinel import SentinelSet  # noqa: E402
from harness.stalls import preloading  # noqa: E402
from harness.uwsgi import Uwsgi  # noqa: E402


def pytest_configure():
    os.umask(0o022)  # Under root, workers run as another user.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def pytest_addoption(parser):
    parser.addoption("--alternate-loops", action="store_true",
                     help="run each case that has both loops on one of them, taking the loops in turn")
    parser.addoption("--one-daemon-each", action="store_true",
                     help="run one case of each test that starts a daemon for every case")
    parser.addoption("--late-loops", type=int, default=0, metavar="TIMES",
                     help="run each case this many times, with loops that wake late and reorder events")


def pytest_generate_tests(metafunc):
    if (times := metafunc.config.getoption("--late-loops")) > 1:
        metafunc.fixturenames.append("repetition")
        metafunc.parametrize("repetition", range(times))


def pytest_collection_modifyitems(config, items):
    # That file's tests wait for minutes in all. If they came late, the other processes would sit idle.
    items.sort(key=lambda item: item.path.name != "test_limits_waits.py")
    if config.getoption("--alternate-loops") and allows_io_uring():
        alternate_loops(config, items)
    if config.getoption("--one-daemon-each"):
        keep_one_daemon_each(config, items)


def alternate_loops(config, items):
    twins = {}
    for item in items:
        if hasattr(item, "callspec") and "io" in item.callspec.params:
            twins.setdefault(item.nodeid.replace(item.callspec.params["io"], ""), []).append(item)
    pairs = [pair for pair in twins.values() if len(pair) == 2]
    # Plain even/odd alternation would correlate with other parameters. The parity of the bit count does not.
    leave_out(config, items, {pair[count.bit_count() % 2] for count, pair in enumerate(pairs)})


def keep_one_daemon_each(config, items):
    """Starting processes is most of what a sanitizer costs. Cases that share a daemon are cheap, and stay."""
    cases = {}
    for item in items:
        if "new_daemon" in item.fixturenames:
            cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
    # Successive tests take different positions, so that no parameter's first value is favoured.
    leave_out(config, items, {item for count, group in enumerate(cases.values()) for item in group
                              if item is not group[count % len(group)]})


def leave_out(config, items, left_out):
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def allows_io_uring():
    # io_uring_setup with no parameters gives EFAULT wherever the call itself is allowed.
    probe = ("import ctypes, errno; ctypes.CDLL(None, use_errno=True).syscall(425, 1, None);"
             "exit(ctypes.get_errno() != errno.EFAULT)")
    return subprocess.run([sys.executable, "-c", probe]).returncode == 0


def new_folder(stack):
    """Unlike pytest's tmp_path, workers can enter this folder, and its path is short enough for a socket."""
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="proxyd-", dir="/tmp")))
    path.chmod(0o755)
    return path


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports():
    """Checked once more at the end, when the shared daemons have quit."""
    with contextlib.ExitStack() as stack:
        reports = Reports(new_folder(stack))
        yield reports
        reports.check()


@pytest.fixture(scope="session", autouse=True)
def late_loops(pytestconfig):
    with contextlib.ExitStack() as stack:
        if pytestconfig.getoption("--late-loops"):
            os.environ.update(preloading(shutil.copy(program("late_loop.so"), new_folder(stack))))
        yield


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_reports):
    yield
    sanitizer_reports.check()


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def folder(cleanup):
    return new_folder(cleanup)


@pytest.fixture(scope="session")
def io_uring_allowed():
    return allows_io_uring()


@pytest.fixture(params=["io_uring", "epoll"])
def io(request, io_uring_allowed):
    if request.param == "io_uring" and not io_uring_allowed:
        pytest.skip("this machine denies io_uring")
    return request.param


@pytest.fixture(params=["loop", "threads"])
def dispatch(request):
    return request.param


@pytest.fixture
def client_protocol():
    """The marks in harness/protocols.py replace it."""
    return PLAIN_HTTP1


@pytest.fixture
def mode(io, dispatch):
    return Mode(io, dispatch)


@pytest.fixture
def backends(cleanup):
    """Closed before any daemon quits, so that none waits for a request that a script still holds."""
    return []


@pytest.fixture
def start_backend(cleanup, backends):
    """Takes Backend's arguments, and `unix=True` for a Unix socket."""
    def start(*arguments, unix=False, kind=Backend, **options):
        if unix:
            options["path"] = new_folder(cleanup) / "app.sock"
        backends.append(cleanup.enter_context(contextlib.closing(kind(*arguments, **options))))
        return backends[-1]
    return start


@pytest.fixture
def start_cgi(start_backend):
    """Like start_backend, for a server that also speaks FastCGI and uwsgi."""
    return functools.partial(start_backend, kind=CgiBackend)


@pytest.fixture
def new_daemon(cleanup, backends, client_protocol):
    """A Daemon with its config written, not yet started."""
    def close(daemon):
        with contextlib.closing(daemon), contextlib.ExitStack() as stack:
            daemon.close_clients()
            stack.callback(lambda: print(daemon.log()))
            for backend in backends:
                stack.callback(backend.close)

    def new(config):
        daemon = Daemon(new_folder(cleanup), config, client_protocol)
        cleanup.callback(close, daemon)
        return daemon
    return new


@pytest.fixture
def start_daemon(new_daemon):
    """A Daemon that is ready. `options` go to Daemon.launch."""
    return lambda config, **options: new_daemon(config).start(**options)


@pytest.fixture
def start_proxy(start_daemon, mode):
    """A Daemon in front of one server, in each mode. `settings` go to Mode.config."""
    return lambda server, **settings: start_daemon(mode.config(server.address, **settings))


@pytest.fixture(scope="module")
def shared_sites():
    """Scoped to one file: if the daemons lived to the end, their rings would take half the locked memory."""
    with contextlib.ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def site(shared_sites, mode, client_protocol):
    """A daemon with default settings and an echoing backend, shared by tests that change neither."""
    stack, sites = shared_sites
    key = mode, client_protocol
    if key not in sites:
        backend = stack.enter_context(contextlib.closing(Backend()))
        daemon = Daemon(new_folder(stack), mode.config(backend.address), client_protocol)
        sites[key] = stack.enter_context(contextlib.closing(daemon)).start(), backend
    daemon, backend = sites.pop(key)
    backend.requests.clear()
    yield daemon, backend
    daemon.close_clients()
    daemon.check_health()
    sites[key] = daemon, backend


@pytest.fixture
def connect(start_proxy):
    """An HTTP/2 Wire. It depends on start_proxy so that it is closed before any daemon quits."""
    def new(proxy, window=LARGEST, greet=True):
        wire = stack.enter_context(contextlib.closing(Wire(proxy.port)))
        return wire.greet(window) if greet else wire
    with contextlib.ExitStack() as stack:
        yield new


@pytest.fixture
def start_dns(cleanup):
    return lambda *names, **options: cleanup.enter_context(contextlib.closing(NameServer(*names, **options)))


@pytest.fixture
def private_host(cleanup):
    """Ask for it before any fixture that opens a socket."""
    return cleanup.enter_context(contextlib.closing(PrivateHost(new_folder(cleanup))))


@pytest.fixture
def start_redis(cleanup):
    """Takes Redis's arguments. Call it before starting a daemon, so that Redis outlives the daemon."""
    def start(**options):
        return cleanup.enter_context(contextlib.closing(Redis(new_folder(cleanup), **options))).start()
    return start


@pytest.fixture
def redis_tls(cleanup):
    """For the `tls` argument of start_redis and start_sentinels."""
    return RedisTls(new_folder(cleanup))


@pytest.fixture
def start_sentinels(cleanup):
    """Takes SentinelSet's arguments. Call it before starting a daemon, like start_redis."""
    def start(**options):
        servers = SentinelSet(new_folder(cleanup), **options)
        return cleanup.enter_context(contextlib.closing(servers)).start()
    return start


@pytest.fixture
def clock(cleanup):
    return Clock(new_folder(cleanup))


@pytest.fixture
def start_acme(cleanup):
    """Takes AcmeServer's arguments."""
    def start(*arguments, **options):
        server = AcmeServer(new_folder(cleanup), *arguments, **options)
        return cleanup.enter_context(contextlib.closing(server)).start()
    return start


@pytest.fixture
def acme(start_acme):
    return start_acme()


@pytest.fixture
def new_hook(cleanup):
    return lambda commands="": DnsHook(new_folder(cleanup), commands)


@pytest.fixture
def new_https(cleanup, acme):
    """An HttpsSite for these names that orders from `acme`, not yet started."""
    def new(*names, **options):
        daemon = HttpsSite(new_folder(cleanup), acme, names, **options)
        cleanup.enter_context(contextlib.closing(daemon))
        cleanup.callback(lambda: print(daemon.log()))
        return daemon
    return new


@pytest.fixture
def start_https(new_https):
    return lambda *names, **options: new_https(*names, **options).start()


@pytest.fixture
def start_gunicorn(cleanup):
    def start(*options, **app):
        server = cleanup.enter_context(contextlib.closing(Gunicorn(*options, **app)))
        server.wait_ready()
        return server
    return start


@pytest.fixture
def start_node(cleanup):
    def start(script):
        server = cleanup.enter_context(contextlib.closing(Node(script)))
        server.wait_ready()
        return server
    return start


@pytest.fixture(scope="session")
def gunicorn():
    with contextlib.closing(Gunicorn()) as server:
        server.wait_ready()
        yield server


@pytest.fixture(scope="session")
def uvicorn():
    with contextlib.closing(Uvicorn()) as server:
        server.wait_ready()
        yield server


def start_in_new_folder(stack, kind, **options):
    server = stack.enter_context(contextlib.closing(kind(new_folder(stack), **options)))
    server.wait_ready()
    return server


@pytest.fixture
def start_fpm(cleanup):
    return functools.partial(start_in_new_folder, cleanup, Fpm)


@pytest.fixture
def start_uwsgi(cleanup):
    return functools.partial(start_in_new_folder, cleanup, Uwsgi)


@pytest.fixture(scope="session")
def fpm():
    with contextlib.ExitStack() as stack:
        yield start_in_new_folder(stack, Fpm)


@pytest.fixture(scope="session")
def uwsgi():
    with contextlib.ExitStack() as stack:
        yield start_in_new_folder(stack, Uwsgi)


@pytest.fixture
def cgi_server(request, protocol):
    """The shared FPM or uWSGI, for a test that is marked BOTH_PROTOCOLS."""
    return request.getfixturevalue({"fastcgi": "fpm", "uwsgi": "uwsgi"}[protocol])
