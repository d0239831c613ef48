#pragma once

#include "core/io/loop.h"
#include "services/limits/token_bucket.h"

namespace proxyd::fleet {

// Decides when charges are passed on. Urgent ones go at the end of the turn, so that a slow rate comes out
// exact. Other charges wait for company, and so do urgent ones that come too often, which bounds the cost.
class Pacer : Pinned {
 public:
  static constexpr Duration kDelay = std::chrono::milliseconds(25);
  static constexpr config::Rate kUrgentRate{25, std::chrono::seconds(1)};
  static constexpr uint32_t kUrgentBurst = 128;

  Pacer(io::Loop& loop, Callback flush) : loop_(loop), flush_(flush) {}

  void request(bool is_urgent) {
    if (at_once_.pending()) return;
    if (is_urgent && limits::take_token(full_at_, kUrgentRate, kUrgentBurst, loop_.now()) == Duration::zero())
      return loop_.defer(at_once_);
    if (!later_.armed()) loop_.arm(later_, kDelay);
  }

 private:
  void on_due() {
    at_once_.cancel();
    later_.cancel();
    flush_();
  }

  io::Loop& loop_;
  Callback flush_;
  Instant full_at_;
  io::Deferred at_once_{Callback::to<&Pacer::on_due>(this)};
  Timer later_{Callback::to<&Pacer::on_due>(this)};
};

}  // namespace proxyd::fleet
