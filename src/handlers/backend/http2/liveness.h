#pragma once

#include <optional>

#include "core/base/units.h"

namespace proxyd::backend {

// Decides when to ping a silent HTTP/2 server, and when it has stopped answering. A gRPC call may be quiet
// for an hour, so nothing else would show that its server has gone.
//
// A gRPC server closes a connection that has pings under 5 minutes apart, unless it has sent some of a
// response between them.
class Liveness {
 public:
  enum class Verdict : uint8_t { fine, needs_ping, dead };

  // How often to call check() while there are streams.
  static constexpr Duration kInterval = std::chrono::seconds(1);

  void note_request(Instant now);
  // Anything at all has come from the server.
  void note_input(Instant now);
  void note_response();

  // A connection whose packets are being lost must not take every later request.
  bool is_in_doubt(Instant now) const;
  // After `needs_ping`, the caller must send one. The server then has `patience` to send anything.
  Verdict check(Instant now, Duration patience);

 private:
  Instant heard_at_;
  Instant pinged_at_;
  std::optional<Instant> unanswered_since_;  // the first request since the last input
  bool awaits_response_ = false;  // none has come since the last request, though other frames may have
  bool awaits_ping_ = false;
  bool may_ping_ = true;
};

}  // namespace proxyd::backend
