#include "frontend/half_close_probe.h"

#include <algorithm>
#include <utility>

namespace proxyd::frontend {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kProbe = "H";
constexpr Duration kWaitBeforeProbe = 1s;
constexpr Duration kMaxRoundTrip = 1s;
constexpr Duration kMinPollInterval = 1ms;

}  // namespace

void HalfCloseProbe::start(io::Socket& socket) {
  socket_ = &socket;
  socket.watch_hangup();
  if (!head_is_out_) loop_.arm(timer_, kWaitBeforeProbe);
}

size_t HalfCloseProbe::begin_head(bool is_final) {
  head_is_out_ = is_final;
  if (is_final) timer_.cancel();
  return std::exchange(sent_probe_, false) ? kProbe.size() : 0;
}

bool HalfCloseProbe::is_resolved() {
  if (!has_started() || is_all_delivered()) return true;
  response_sent_at_ = response_sent_at_.value_or(loop_.now());
  const Duration waited = loop_.now() - *response_sent_at_;
  if (waited >= kMaxRoundTrip) return true;
  loop_.arm(timer_, std::max(waited / 2, kMinPollInterval));
  return false;
}

void HalfCloseProbe::on_timer() { response_sent_at_ ? on_change_() : probe_now(); }

void HalfCloseProbe::probe_now() {
  if (head_is_out_ || std::exchange(sent_probe_, true)) return;
  socket_->output().append(kProbe);
  socket_->flush();
}

}  // namespace proxyd::frontend
