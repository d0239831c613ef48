#pragma once

#include <cstdint>

#include "base/units.h"

namespace proxyd::proxy {

// Judges one direction of one body. Its clock runs only while proxyd is waiting on the client.
class Pace {
 public:
  enum class Verdict : uint8_t { fine, stalled };

  void start_waiting(Instant now) {
    if (!waiting_) since_ = now;
    waiting_ = true;
  }
  void stop_waiting(Instant now) {
    if (waiting_) waited_ += now - since_;
    waiting_ = false;
  }
  bool waiting() const { return waiting_; }

  // Progress is seen only here, so call it several times in each `timeout`. `total_bytes` is all moved so
  // far.
  Verdict judge(Instant now, uint64_t total_bytes, Duration timeout);

 private:
  bool waiting_ = false;
  Instant since_;
  Duration waited_{};
  Duration waited_at_progress_{};
  uint64_t bytes_at_progress_ = 0;
};

}  // namespace proxyd::proxy
