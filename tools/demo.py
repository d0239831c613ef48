"""Behind `./dev run`: proxyd on loopback before the demo application, until Ctrl-C. Usage: demo.py BIN"""
import contextlib
import json
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

CONFIG = """\
control: control.sock
state_dir: state
shutdown_timeout: 2s
listeners: [{listener}]
routes:
  - backend: {backend}
"""


def free_port(preferred: int) -> int:
    try:
        probe = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


def loopback(port: int) -> str:
    return json.dumps(f"127.0.0.1:{port}")


@contextlib.contextmanager
def running(command: list[str | Path], keep: tuple[int, ...] = ()) -> Iterator["subprocess.Popen[bytes]"]:
    # Its own session keeps Ctrl-C from it, so that each process is told to quit once, and in order.
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=keep, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()


def start_application(stack: contextlib.ExitStack) -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stack.enter_context(running([
            sys.executable, "-m", "gunicorn", "--bind", f"fd://{listener.fileno()}", "--threads", "8",
            "--graceful-timeout", "1", "--log-level", "warning", "--pythonpath", Path(__file__).parent,
            "demo_app:application"], keep=(listener.fileno(),)))
        return int(listener.getsockname()[1])


def becomes_ready(daemon: "subprocess.Popen[bytes]", status: list[str | Path]) -> bool:
    deadline = time.monotonic() + 20
    while daemon.poll() is None and time.monotonic() < deadline:
        if subprocess.run(status, capture_output=True).returncode == 0:
            return True
        time.sleep(0.05)
    return False


def main(programs: Path) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="proxyd-demo-")))
        folder.chmod(0o711)  # Under root, workers run as another user.
        config, backend, port = folder / "proxyd.yaml", start_application(stack), free_port(8080)
        config.write_text(CONFIG.format(listener=loopback(port), backend=loopback(backend)))
        daemon = stack.enter_context(running([programs / "proxyd", "-c", config]))
        if not becomes_ready(daemon, [programs / "proxyctl", "-c", config, "status"]):
            print("proxyd did not start", file=sys.stderr)
            return 1
        print(f"\nTry it:   curl http://127.0.0.1:{port}/\n"
              f"Control:  {programs / 'proxyctl'} -c {config} status\n"
              "Ctrl-C stops it.\n", flush=True)
        status = daemon.wait()
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
