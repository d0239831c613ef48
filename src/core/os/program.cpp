#include "core/os/program.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>

#include "core/base/pinned.h"
#include "core/base/text.h"
#include "core/os/process.h"

namespace proxyd::os {
namespace {

constexpr int kCannotExecute = 127;
constexpr const char* kOwnProgram = "/proc/self/exe";
constexpr std::array<std::string_view, 6> kManagerVariables = {
    "NOTIFY_SOCKET", "LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES", "WATCHDOG_PID", "WATCHDOG_USEC"};

// NOLINTNEXTLINE(performance-no-int-to-ptr)
const char* executed_name() { return reinterpret_cast<const char*>(::getauxval(AT_EXECFN)); }

bool is_from_service_manager(std::string_view setting) {
  const std::string_view name = setting.substr(0, setting.find('='));
  return std::find(kManagerVariables.begin(), kManagerVariables.end(), name) != kManagerVariables.end();
}

enum class Role : bool { child, successor };

// An invocation in the form that execve() takes.
class Vectors : Pinned {
 public:
  Vectors(Invocation invocation, Role role) : invocation_(std::move(invocation)) {
    for (std::string& argument : invocation_.arguments) arguments_.push_back(argument.data());
    for (std::string& setting : invocation_.settings) environment_.push_back(setting.data());
    std::string& packed = invocation_.environment;
    for (size_t at = 0; at < packed.size(); at += std::strlen(&packed[at]) + 1) {
      if (role == Role::successor || !is_from_service_manager(&packed[at]))
        environment_.push_back(&packed[at]);
    }
    arguments_.push_back(nullptr);
    environment_.push_back(nullptr);
  }

  void execute(const char* path) const { ::execve(path, arguments_.data(), environment_.data()); }
  void execute(const Fd& program) const { ::fexecve(program.get(), arguments_.data(), environment_.data()); }

 private:
  Invocation invocation_;
  std::vector<char*> arguments_;
  std::vector<char*> environment_;
};

void close_from(int first) {
  if (::close_range(first, ~0U, 0) == 0) return;
  const long limit = ::sysconf(_SC_OPEN_MAX);
  for (int fd = first; fd < limit; ++fd) ::close(fd);
}

void keep_only(std::vector<int>& inherited) {
  // Move the descriptors above the target range first, since one may occupy another's target number.
  for (int& fd : inherited) fd = ::fcntl(fd, F_DUPFD, kInheritedFd + static_cast<int>(inherited.size()));
  int target = kInheritedFd;
  for (const int fd : inherited) {
    if (::dup2(fd, target++) < 0) ::_exit(kCannotExecute);
  }
  close_from(target);
}

template <class Program>
Error execute_keeping(const Program& program, Invocation invocation, const std::vector<int>& kept) {
  const Vectors vectors(std::move(invocation), Role::successor);
  for (const int fd : kept) ::fcntl(fd, F_SETFD, 0);
  vectors.execute(program);
  const int code = errno;
  for (const int fd : kept) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  return system_error("it cannot be executed", code);
}

}  // namespace

std::string packed_environment() {
  std::string packed;
  for (char** setting = environ; *setting != nullptr; ++setting) packed.append(*setting).push_back('\0');
  return packed;
}

Result<FileStamp> FileStamp::of_program(const std::string& path) {
  struct stat file {};
  if (::stat(path.c_str(), &file) != 0) return system_error("it cannot be found", errno);
  if (!S_ISREG(file.st_mode) || ::access(path.c_str(), X_OK) != 0)
    return Error{"it is not an executable file"};
  return FileStamp{file.st_dev, file.st_ino, file.st_ctim.tv_sec * 1'000'000'000 + file.st_ctim.tv_nsec};
}

// AT_EXECFN holds the path that a search of PATH found, whatever argv[0] says.
std::string started_path() {
  std::string path = executed_name();
  if (path.starts_with("/dev/fd/") || path.starts_with("/proc/self/")) {
    std::error_code ignored;
    return std::filesystem::read_symlink(kOwnProgram, ignored);
  }
  // Unlike getcwd(), this keeps the symbolic links in the shell's $PWD.
  const std::unique_ptr<char, void (*)(void*)> folder(::get_current_dir_name(), std::free);
  return path.starts_with('/') || !folder ? path : concat(std::string_view(folder.get()), '/', path);
}

Fd open_own_program() {
  Fd program(::open(kOwnProgram, O_PATH | O_CLOEXEC));
  return program ? std::move(program) : Fd(::open(executed_name(), O_PATH | O_CLOEXEC));
}

std::string process_name() {
  std::array<char, 16> name{};
  ::prctl(PR_GET_NAME, name.data());
  return name.data();
}

void set_process_name(const std::string& name) { ::prctl(PR_SET_NAME, name.c_str()); }

std::optional<std::string> take_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  if (value == nullptr) return std::nullopt;
  std::string copy = value;
  ::unsetenv(name);  // NOLINT(concurrency-mt-unsafe)
  return copy;
}

Result<pid_t> spawn_self(std::vector<std::string> arguments, std::vector<int> inherited) {
  const Vectors vectors({std::move(arguments)}, Role::child);
  const pid_t child = ::fork();
  if (child < 0) return system_error("cannot start a process", errno);
  if (child > 0) return child;
  keep_only(inherited);
  vectors.execute(kOwnProgram);
  // Without /proc, fall back to the path that this process was started by.
  if (errno == ENOENT) vectors.execute(executed_name());
  ::_exit(kCannotExecute);
}

Result<pid_t> spawn_apart(const std::string& path, Invocation invocation, std::vector<int> inherited,
                          int output) {
  const Vectors vectors(std::move(invocation), Role::child);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) return system_error("cannot start a process", errno);
  ::setpgid(child, child);  // in both processes, since either may run first
  if (child > 0) return child;
  if (!die_with_parent(parent) || ::dup2(output, STDOUT_FILENO) < 0 || ::dup2(output, STDERR_FILENO) < 0)
    ::_exit(kCannotExecute);
  keep_only(inherited);
  vectors.execute(path.c_str());
  const std::string reason = system_error("it cannot be executed", errno).message;
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, reason.data(), reason.size());
  ::_exit(kCannotExecute);
}

// Another thread may hold a lock at the fork, so the child allocates nothing.
Result<pid_t> spawn_foreign(std::vector<std::string> arguments, int output) {
  const std::string path = arguments.front();
  const Vectors vectors({std::move(arguments)}, Role::child);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) return system_error("cannot start a process", errno);
  ::setpgid(child, child);
  if (child > 0) return child;
  for (int number = 1; number < NSIG; ++number) static_cast<void>(std::signal(number, SIG_DFL));
  const sigset_t none{};
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if (die_with_parent(parent) && ::dup2(output, STDOUT_FILENO) >= 0 && ::dup2(output, STDERR_FILENO) >= 0 &&
      ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 && ::chdir("/") == 0) {
    close_from(kInheritedFd);
    vectors.execute(path.c_str());
  }
  const std::string_view reason = ::strerrordesc_np(errno);
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, reason.data(), reason.size());
  ::_exit(kCannotExecute);
}

Error execute(const std::string& path, Invocation invocation, const std::vector<int>& kept) {
  return execute_keeping(path.c_str(), std::move(invocation), kept);
}

Error execute(const Fd& program, Invocation invocation, const std::vector<int>& kept) {
  return execute_keeping(program, std::move(invocation), kept);
}

}  // namespace proxyd::os
