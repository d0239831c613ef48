#include "os/process.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/text.h"

namespace proxyd::os {
namespace {

constexpr int kCannotExecute = 127;

void close_from(int first) {
  if (::close_range(first, ~0U, 0) == 0) return;
  const long limit = ::sysconf(_SC_OPEN_MAX);
  for (int fd = first; fd < limit; ++fd) ::close(fd);
}

[[noreturn]] void execute_self(char* const* arguments, std::vector<int>& inherited) {
  // First out of the way, since one may be where another is to go.
  for (int& fd : inherited) fd = ::fcntl(fd, F_DUPFD, kInheritedFd + static_cast<int>(inherited.size()));
  int place = kInheritedFd;
  for (const int fd : inherited) {
    if (::dup2(fd, place++) < 0) ::_exit(kCannotExecute);
  }
  close_from(place);
  ::execv("/proc/self/exe", arguments);
  // Without /proc, the path that this process was started by is all there is.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (errno == ENOENT) ::execv(reinterpret_cast<const char*>(::getauxval(AT_EXECFN)), arguments);
  ::_exit(kCannotExecute);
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

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);  // where a sandbox forbids it, the lower limit still works
}

uint64_t descriptors_for_clients() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur - limit.rlim_cur / 5;
}

Result<pid_t> spawn_self(std::vector<std::string> arguments, std::vector<int> inherited) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  const pid_t child = ::fork();
  if (child < 0) return system_error("cannot start a process", errno);
  if (child == 0) execute_self(pointers.data(), inherited);
  return child;
}

bool die_with_parent(pid_t parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  return ::getppid() == parent;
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
