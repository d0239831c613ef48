#pragma once

#include <optional>

#include "simulation/ledger.h"

namespace proxyd::sim {

// The first malformed response on an HTTP/2 connection. Requests that were already on their way may follow
// it, but none that a client makes after proxyd has read it.
class MalformedResponse {
 public:
  // `end` is where the offending frame ends in the server's output.
  MalformedResponse(const Request& request, int32_t stream_id, uint64_t end)
      : request_(request), stream_id_(stream_id), end_(end) {}

  void note_delivery(uint64_t bytes_delivered, const Ledger& ledger) {
    if (!earlier_requests_ && bytes_delivered >= end_) earlier_requests_ = ledger.request_count();
  }
  void note_complaint(int32_t stream_id) { drew_complaint_ |= stream_id == stream_id_; }

  // proxyd does not look at a response whose stream it has already reset.
  bool forbids(const Request& later) const {
    return (drew_complaint_ || request_.got_protocol_error) &&
           later.id > earlier_requests_.value_or(SIZE_MAX);
  }

 private:
  const Request& request_;
  int32_t stream_id_;
  uint64_t end_;
  std::optional<size_t> earlier_requests_;  // how many the clients had made when proxyd read the frame
  bool drew_complaint_ = false;             // proxyd reset the stream for an error
};

}  // namespace proxyd::sim
