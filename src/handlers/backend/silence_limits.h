#pragma once

#include "handlers/backend/call_params.h"
#include "handlers/backend/faults.h"

namespace proxyd::backend {

// How long a server may make no progress on one request, in a protocol that cannot pass on a client's FIN.
class SilenceLimits {
 public:
  explicit SilenceLimits(const CallParams& params)
      : response_timeout_(params.response_timeout),
        stream_timeout_(params.settings.stream_timeout),
        is_live_(params.is_grpc) {}

  void note_head(const http::ResponseHead& head) { is_live_ = is_live_ || head.is_live(); }
  // Returns true if that changes allowed().
  bool note_half_closed() { return !std::exchange(half_closed_, true) && is_live_; }

  Duration response_timeout() const { return response_timeout_; }
  // A long-lived response gets `stream_timeout`, unless its client may have gone.
  Duration allowed() const {
    if (!is_live_) return response_timeout_;
    return half_closed_ ? std::min(response_timeout_, stream_timeout_) : stream_timeout_;
  }
  const http::Fault& fault() const {
    if (!is_live_) return faults::kResponseTimeout;
    return half_closed_ ? http::kClientLeft : faults::kStreamTimeout;
  }

 private:
  Duration response_timeout_;
  Duration stream_timeout_;
  bool is_live_;
  bool half_closed_ = false;
};

}  // namespace proxyd::backend
