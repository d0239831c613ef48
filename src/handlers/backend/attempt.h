#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <span>

#include "config/jobs.h"
#include "handlers/backend/failure.h"
#include "protocol/http/stream.h"

namespace proxyd::backend {

// A server that has answered early gets at least this long to read the body that its kernel holds.
inline constexpr Duration kLeastTimeToRead = std::chrono::seconds(1);
// A smaller upload leaves the kernel at once.
inline constexpr size_t kLargeUpload = 64 * kKiB;

// After such a status the rest of the body is still sent, since the client takes it for delivered.
inline bool is_success(uint16_t status, std::span<const config::StatusRange> other_successes) {
  return status < 300 ||
         std::ranges::any_of(other_successes, [status](const auto& range) { return range.contains(status); });
}

// One try of one request at one server, in any protocol. An attempt sends the response's heads and data to
// its stream, but reports the ending to its observer, which may prefer to try again.
class Attempt : public http::Responder {
 public:
  // The server has been given the whole request, and has not begun its final response.
  virtual bool keeps_server_busy() const { return false; }
  // The server has begun a successful response, and has yet to receive the whole request.
  virtual bool owes_body() const { return false; }
  // The response has ended, and the server is still at work that closing the connection might cut short.
  virtual bool is_finishing() const { return false; }
  // The client has gone and the attempt carries on, so nothing that its CallParams refers to may be used
  // again.
  virtual void detach() {}

 protected:
  ~Attempt() = default;
};

using AttemptPtr = std::unique_ptr<Attempt, http::Responder::Canceller>;

// Hears how an attempt ends. Unless the attempt is cancelled, exactly one of the last three is called.
class AttemptObserver {
 public:
  // The attempt had its connection, new or reused, at this time. It need not report this at once.
  virtual void on_sending_began(Instant /*when*/) {}
  // The request has a body, and the server can no longer refuse it unseen: for most protocols, once the
  // kernel has all of it. An attempt need not report this.
  virtual void on_body_sent() {}
  // Asked before a connection goes back to the server's pool.
  virtual bool may_keep_connection() { return true; }
  // The response has ended while the attempt owes_body() or is_finishing(). The attempt goes on.
  virtual void on_answered_early(const http::Fields& trailers) = 0;

  virtual void on_answered(const http::Fields& trailers) = 0;
  // The server has switched protocols, and the stream has been sent that head. From here on the attempt works
  // directly with the stream that is returned, and ends or aborts it itself. Must not cancel the attempt.
  virtual http::Stream& on_upgraded() = 0;
  virtual void on_failed(const Failure& failure) = 0;

 protected:
  ~AttemptObserver() = default;
};

}  // namespace proxyd::backend
