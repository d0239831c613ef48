#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/io/loop.h"

namespace proxyd::manager {

// One run of an operator's program. Destruction kills it, with all that it has started.
class HookProcess : Pinned {
 public:
  static constexpr std::chrono::minutes kTimeLimit{5};

  // An error has the end of the program's output. The callback is never called from the constructor, and may
  // destroy this object.
  using Done = std::function<void(const Result<>&)>;

  // The first argument is the program's path.
  HookProcess(io::Loop& loop, std::vector<std::string> arguments, Done done);
  ~HookProcess();

 private:
  Result<> start(std::vector<std::string> arguments);
  void read_output();
  void check();

  io::Loop& loop_;
  Done done_;
  Instant deadline_;
  pid_t pid_ = 0;  // until it has been reaped
  os::Fd pipe_;
  std::unique_ptr<io::Watcher> watcher_;
  std::string output_;  // only its end
  Result<> started_;
  Timer timer_{Callback::to<&HookProcess::check>(this)};
};

}  // namespace proxyd::manager
