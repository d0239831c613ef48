#pragma once

#include "handlers/jobs/redis/client.h"
#include "handlers/jobs/store.h"

namespace proxyd::jobs::redis {

// Returns the Lua files of this folder, joined into one script.
std::string_view script_text();

// Translates one queue's operations into script calls. The commands hold views of this object and of the
// operation.
class Scripts {
 public:
  explicit Scripts(std::string_view queue);

  // Call before the first command, and again whenever the server has lost its script cache.
  Result<> load(Connection& connection);

  // Returns the command that checks the user's permissions and the queue's version and key types.
  Command open_command() const;
  Command command_for(const Operation& operation, const StoreSettings& settings) const;

 private:
  Command call(std::string_view digest) const;

  std::string version_key_;
  // The script is loaded twice. A server that is out of memory refuses the strict copy, which submits jobs,
  // before it starts. It runs the allow-oom copy to the end, so that queued jobs can still be completed.
  std::string strict_digest_;
  std::string allow_oom_digest_;
};

}  // namespace proxyd::jobs::redis
