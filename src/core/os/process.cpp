#include "core/os/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>

#include "core/base/text.h"

namespace proxyd::os {
namespace {

// Returns the resulting limit. If a sandbox forbids raising it, the lower limit still works.
uint64_t raise_limit(int resource) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0) return RLIM_INFINITY;
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  return ::setrlimit(resource, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace

Result<> ensure_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) < 0) {
      return system_error("cannot open /dev/null", errno);
    }
  }
  return {};
}

void raise_descriptor_limit() { raise_limit(RLIMIT_NOFILE); }

uint64_t descriptors_for_clients() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur - limit.rlim_cur / 5;
}

uint64_t claim_lockable_bytes() { return raise_limit(RLIMIT_MEMLOCK); }

std::optional<uint64_t> own_resident_bytes() {
  std::ifstream statm("/proc/self/statm");
  uint64_t mapped = 0;
  uint64_t resident = 0;
  uint64_t shared = 0;
  if (!(statm >> mapped >> resident >> shared)) return std::nullopt;
  return (resident - shared) * static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
}

bool signal_at_death_of(pid_t parent, int number) {
  ::prctl(PR_SET_PDEATHSIG, number);
  return ::getppid() == parent;
}

void cancel_signal_at_death() { ::prctl(PR_SET_PDEATHSIG, 0); }

bool die_with_parent(pid_t parent) { return signal_at_death_of(parent, SIGKILL); }

bool has_ended(pid_t process) {
  const Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
  if (!handle) return ::kill(process, 0) != 0 && errno == ESRCH;
  pollfd ended{.fd = handle.get(), .events = POLLIN};
  return ::poll(&ended, 1, 0) == 1;
}

std::string program_name_of(pid_t process) {
  std::string name;
  std::getline(std::ifstream(concat("/proc/", process, "/comm")), name);
  return name;
}

std::string describe_exit(int status) {
  if (WIFEXITED(status)) return concat("exited with status ", WEXITSTATUS(status));
  const char* name = ::sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? concat("was killed by SIG", name)
                         : concat("was killed by signal ", WTERMSIG(status));
}

void ignore_signals(std::initializer_list<int> signals) {
  for (const int number : signals) static_cast<void>(std::signal(number, SIG_IGN));
}

Result<Fd> capture_signals(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : signals) ::sigaddset(&set, number);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  Fd captured(::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!captured) return system_error("cannot watch for signals", errno);
  return captured;
}

std::optional<int> take_signal(int captured) {
  signalfd_siginfo info{};
  if (::read(captured, &info, sizeof info) != sizeof info) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

}  // namespace proxyd::os
