#include "process/manager/hook_process.h"

#include <sys/wait.h>

#include <array>
#include <csignal>

#include "core/base/text.h"
#include "core/os/process.h"
#include "core/os/program.h"

namespace proxyd::manager {
namespace {

constexpr size_t kKeptOutput = 500;
constexpr Duration kExitPollInterval = std::chrono::milliseconds(25);

}  // namespace

HookProcess::HookProcess(io::Loop& loop, std::vector<std::string> arguments, Done done)
    : loop_(loop), done_(std::move(done)), deadline_(loop.now() + kTimeLimit) {
  started_ = start(std::move(arguments));
  loop_.arm(timer_, kExitPollInterval);
}

HookProcess::~HookProcess() {
  if (pid_ == 0) return;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // it may have left its group
  ::waitpid(pid_, nullptr, 0);
}

Result<> HookProcess::start(std::vector<std::string> arguments) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_error("cannot be started", errno);
  pipe_.reset(ends[0]);
  const os::Fd output(ends[1]);
  ::fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
  const Result<pid_t> pid = os::spawn_foreign(std::move(arguments), output.get());
  if (!pid) return Error{concat("cannot be started: ", describe_errno(pid.error().code))};
  pid_ = *pid;
  watcher_ = loop_.watch(pipe_.get(), {.readable = true}, [this](io::Readiness /*ready*/) { read_output(); });
  return {};
}

// One read can empty the pipe.
void HookProcess::read_output() {
  std::array<char, 64 * kKiB> bytes;  // NOLINT(*-member-init)
  const ssize_t count = ::read(pipe_.get(), bytes.data(), bytes.size());
  if (count == 0) watcher_.reset();
  if (count > 0) output_.append(bytes.data(), count);
  output_.erase(0, output_.size() - std::min(output_.size(), kKeptOutput));
}

// The end of the output does not show the exit, since the program may leave a child running.
void HookProcess::check() {
  int status = 0;
  Result<> outcome = started_;
  if (pid_ != 0 && ::waitpid(pid_, &status, WNOHANG) != 0) {
    pid_ = 0;
    read_output();
    if (status != 0) outcome = Error{os::describe_exit(status)};
  } else if (pid_ != 0 && loop_.now() < deadline_) {
    return loop_.arm(timer_, kExitPollInterval);
  } else if (pid_ != 0) {
    outcome = Error{concat("did not finish within ", kTimeLimit.count(), " minutes")};
  }
  if (!outcome && !output_.empty()) outcome = Error{concat(outcome.error().message, ": ", output_)};
  std::exchange(done_, {})(outcome);
}

}  // namespace proxyd::manager
