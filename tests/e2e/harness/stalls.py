"""A preloaded library that stalls parts of proxyd. Files in its folder say which:

lock      the next worker to take a shared lock stops while it holds it
hang      like `lock`, but the worker sleeps for ever, so SIGCONT does not resume it
disk      a folder named `slow` is not in the kernel's cache, and opening it waits
uncached  no file can be read without the disk pool, and sending a file's pages to a socket waits
config    a new thread for preparing configs waits
"""
import contextlib
import os
import subprocess

_SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int pthread_mutex_trylock(pthread_mutex_t *mutex) {
  int (*real)(pthread_mutex_t *) = dlsym(RTLD_NEXT, "pthread_mutex_trylock");
  const int outcome = real(mutex), process_shared = 128;
  if (outcome == 0 && mutex->__data.__kind & process_shared && unlink(STALLS "/lock") == 0) raise(SIGSTOP);
  if (outcome == 0 && mutex->__data.__kind & process_shared && unlink(STALLS "/hang") == 0)
    while (1) pause();
  return outcome;
}

int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  while (strstr(path, "/slow") && access(STALLS "/disk", F_OK) == 0) usleep(1000);
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

long syscall(long number, ...) {
  static long (*real)(long, ...);
  if (!real) real = dlsym(RTLD_NEXT, "syscall");
  long word[6];
  va_list rest;
  va_start(rest, number);
  for (int i = 0; i < 6; ++i) word[i] = va_arg(rest, long);
  va_end(rest);
  if (number == SYS_openat2 && ((struct open_how *)word[2])->resolve & RESOLVE_CACHED &&
      strstr((const char *)word[1], "/slow") && access(STALLS "/disk", F_OK) == 0) {
    errno = EAGAIN;
    return -1;
  }
  return real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

ssize_t sendfile64(int to, int from, off64_t *offset, size_t count) {
  struct stat target;
  while (fstat(to, &target) == 0 && S_ISSOCK(target.st_mode) && access(STALLS "/uncached", F_OK) == 0)
    usleep(1000);
  return syscall(SYS_sendfile, to, from, offset, count);
}

ssize_t sendfile(int to, int from, off_t *offset, size_t count) __attribute__((alias("sendfile64")));

ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t count, unsigned flags) {
  while (from_offset && access(STALLS "/uncached", F_OK) == 0) usleep(1000);
  return syscall(SYS_splice, from, from_offset, to, to_offset, count, flags);
}

// Whatever the file system, and whatever the page cache holds.
ssize_t preadv64v2(int fd, const struct iovec *parts, int count, off64_t offset, int flags) {
  if (!(flags & RWF_NOWAIT) || access(STALLS "/uncached", F_OK) != 0)
    return preadv64(fd, parts, count, offset);
  errno = EAGAIN;
  return -1;
}

ssize_t preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
    __attribute__((alias("preadv64v2")));

int pthread_setname_np(pthread_t thread, const char *name) {
  int (*real)(pthread_t, const char *) = dlsym(RTLD_NEXT, "pthread_setname_np");
  while (strcmp(name, "config") == 0 && access(STALLS "/config", F_OK) == 0) usleep(10000);
  return real(thread, name);
}
"""


def preloading(library):
    """Returns an environment that preloads `library`."""
    return {**os.environ, "LD_PRELOAD": str(library),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def stalling_environment(folder):
    """Builds the library in `folder`."""
    folder.chmod(0o777)  # A worker removes `lock`.
    subprocess.run(["cc", "-shared", "-fPIC", f'-DSTALLS="{folder}"', "-xc", "-", "-o", folder / "stalls.so"],
                   input=_SOURCE, text=True, check=True)
    return preloading(folder / "stalls.so")


@contextlib.contextmanager
def switched_on(path):
    path.touch()
    try:
        yield
    finally:
        path.unlink()
