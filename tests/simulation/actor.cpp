#include "simulation/actor.h"

namespace proxyd::sim {

Actor::Actor(World& world, TcpEnd tcp, const Fault& stall)
    : world_(world), tcp_(std::move(tcp)), stall_(stall) {
  tcp_.on_change([this] {
    on_tcp_change();
    wake();
  });
  wake();
}

void Actor::wake() {
  if (done_ || std::exchange(awake_, true)) return;
  const bool stalls = world_.injects(stall_, is_mid_response());
  if (stalls) count_stall();
  world_.after(stalls ? world_.long_delay() : world_.short_delay(), [this] {
    awake_ = false;
    if (!done_ && (step() || has_input())) wake();
  });
}

size_t Actor::write_some() {
  const size_t count = tcp_.write(std::string_view(output_buffer_).substr(0, world_.piece_size()));
  output_buffer_.erase(0, count);
  return count;
}

}  // namespace proxyd::sim
