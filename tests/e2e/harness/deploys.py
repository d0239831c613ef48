"""Installs working or broken builds at a daemon's path, and upgrades to them."""
import os
import subprocess

from .daemon import program
from .processes import session_members
from .waiting import wait_until

# When preloaded, this library makes a working build fail in the way that $FAULT names.
_FAULTS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is(const char *fault) { return strcmp(getenv("FAULT"), fault) == 0; }

__attribute__((constructor)) static void begin(void) {
  if (strcmp(program_invocation_name, "proxyd: worker") != 0) return;
  if (is("at_start")) raise(SIGKILL);
  if (is("once_ready")) ualarm(250000, 0);
  if (is("once_serving")) ualarm(999000, 0);
}

// The job runner cannot prepare its config while the file $HOLD exists.
int pthread_setname_np(pthread_t thread, const char *name) {
  int (*real)(pthread_t, const char *) = dlsym(RTLD_NEXT, "pthread_setname_np");
  const int is_runner = strcmp(program_invocation_name, "proxyd: job runner") == 0;
  while (is("slow_runner") && is_runner && strcmp(name, "config") == 0 && access(getenv("HOLD"), F_OK) == 0)
    usleep(10000);
  return real(thread, name);
}

int signalfd(int fd, const sigset_t *set, int flags) {
  if (!is("master")) return syscall(SYS_signalfd4, fd, set, 8, flags);
  errno = EMFILE;
  return -1;
}
"""


def build_faults(folder):
    library = folder / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=_FAULTS, text=True,
                   check=True)
    return library


class Installation:
    """The path that a daemon is started from, and what a deploy puts there."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "proxyd"
        self.link(program("proxyd"))
        self.launcher = ["sh", "-c", f'exec {self.path} "$@"']

    def link(self, target):
        (self.folder / "next").symlink_to(target)
        (self.folder / "next").rename(self.path)

    def put(self, content, mode=0o755):
        (self.folder / "next").write_bytes(content)
        (self.folder / "next").chmod(mode)
        (self.folder / "next").rename(self.path)

    def wrap(self, first="", then="", build="proxyd"):
        """Wraps a build in a script that runs `first` for the preflight check, and `then` on later runs."""
        (self.folder / "probed").unlink(missing_ok=True)
        self.put(f"""#!/bin/bash
if [ -e {self.folder}/probed ]; then :; {then}
else : > {self.folder}/probed; {first}
fi
exec {program(build)} "$@"
""".encode())


def with_fault(faults, name):
    return f"export LD_PRELOAD={faults} FAULT={name}"


def upgrade(daemon):
    result = daemon.ctl("upgrade")
    assert result.returncode == 0, result.stderr
    return result.stdout


def refused(daemon):
    """Checks that an upgrade fails and leaves the same binary and workers serving. Returns the error."""
    before = daemon.worker_pids(), os.stat(f"/proc/{daemon.pid}/exe").st_ino
    result = daemon.ctl("upgrade")
    assert result.returncode == 1, result.stdout
    assert (daemon.worker_pids(), os.stat(f"/proc/{daemon.pid}/exe").st_ino) == before
    assert all(daemon.get().status == 200 for _ in range(20))
    wait_until(lambda: session_members(daemon.pid) == {daemon.pid, *before[0]}, "the new processes to go")
    return result.stderr
