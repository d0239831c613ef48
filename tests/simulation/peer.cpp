#include "simulation/peer.h"

namespace proxyd::sim {

Peer::Peer(World& world, Ledger& ledger, TcpEnd tcp, const Fault& stall)
    : world_(world), ledger_(ledger), tcp_(std::move(tcp)), stall_(stall) {
  tcp_.on_change([this] {
    on_tcp_change();
    wake();
  });
  wake();
}

void Peer::wake() {
  if (done_ || std::exchange(awake_, true)) return;
  const bool stalls = world_.injects(stall_, is_mid_response());
  if (stalls) count_stall();
  world_.after(stalls ? world_.long_delay() : world_.short_delay(), [this] {
    awake_ = false;
    if (!done_ && (step() || has_input())) wake();
  });
}

size_t Peer::write_some() {
  const size_t count = tcp_.write(std::string_view(output_buffer_).substr(0, world_.piece_size()));
  output_buffer_.erase(0, count);
  return count;
}

bool Client::step() {
  if (const std::string bytes = read_some(); !bytes.empty()) take(bytes);
  done_ = try_start_tunnel();
  if (done_) return false;
  if (is_input_over()) return leave(Ending::aborted);
  if (world_.injects(kClientResets, is_mid_response())) {
    tcp_.reset();
    return leave(Ending::abandoned);
  }
  if (world_.injects(kClientCloses, is_mid_response()) || (has_finished_requests() && !never_closes_)) {
    never_closes_ = false;
    if (!half_closed_) on_sending_fin();
    return leave(Ending::abandoned);
  }
  if (half_closed_) return false;
  const bool wrote = send();
  half_closed_ = world_.injects(kClientHalfCloses);
  if (half_closed_) {
    on_sending_fin();
    tcp_.end_output();
  }
  return wrote;
}

bool Client::leave(Ending ending) {
  end_open_requests(ending);
  if (!never_closes_) tcp_.close();
  done_ = true;
  return false;
}

}  // namespace proxyd::sim
