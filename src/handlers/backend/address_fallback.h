#pragma once

#include <memory>
#include <optional>

#include "handlers/backend/failure.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {

// A server with both an IPv4 and an IPv6 address may listen on only one. This lets a call try the other
// address in the same slot, and makes the two attempts count as one.
class AddressFallback {
 public:
  struct Outcome {
    Failure failure;
    std::shared_ptr<Server> server;  // null, unless the call should go back to the first address
  };

  // Returns the server at its other address if that should be tried next, or else null.
  std::shared_ptr<Server> fall_back(Pool& pool, const Server& server, const Failure& failure);
  // Returns the failure that counts. If neither address took a connection, that is the one that got further.
  Outcome conclude(Pool& pool, const Server& server, const Failure& failure);

 private:
  std::optional<Failure> first_failure_;  // while the other address is being tried
};

}  // namespace proxyd::backend
