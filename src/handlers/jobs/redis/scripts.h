#pragma once

#include "handlers/jobs/redis/connection.h"
#include "handlers/jobs/store.h"

namespace proxyd::jobs::redis {

// The Lua files of this folder, joined.
std::string_view script_text();

// Turns operations into calls of the script, for one queue. Commands hold views of this and of the operation.
class Scripts {
 public:
  explicit Scripts(std::string_view queue);

  // Needed before the first call, and again whenever the server has forgotten them.
  Result<> load(Connection& connection);

  // Checks that the queue can be used, and makes it if it is new.
  Command opening() const;
  Command command_for(const Operation& operation, const StoreSettings& settings) const;

 private:
  Command call(std::string_view digest) const;

  std::string version_key_;
  // The script is loaded twice. A server that is out of memory refuses the first before it starts, but runs
  // the second to its end, so that the queue can still be worked off.
  std::string submitting_digest_;
  std::string working_digest_;
};

}  // namespace proxyd::jobs::redis
