#pragma once

#include "handlers/backend/failure.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {

// Reports one call's failed attempts to the SharedBackend, for the server's last error and for passive
// ejection.
class FailureReporter {
 public:
  struct Details {
    bool answer_began = false;
    bool may_eject = true;
  };

  // Ignores a stale connection, and a failure that is not the server's fault.
  void report(Pool& pool, const Server& server, const Failure& failure, Details details, Instant now);

 private:
  balance::ServerId last_to_fail_;
};

}  // namespace proxyd::backend
