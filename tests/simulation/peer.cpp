#include "simulation/peer.h"

namespace proxyd::sim {

Peer::Peer(World& world, Ledger& ledger, WireEnd wire, const Fault& stall)
    : world_(world), ledger_(ledger), wire_(std::move(wire)), stall_(stall) {
  wire_.on_change([this] { wake(); });
  wake();
}

void Peer::wake() {
  if (done_ || std::exchange(awake_, true)) return;
  const bool stalls = world_.strikes(stall_, is_mid_response());
  if (stalls) note_stall();
  world_.after(stalls ? world_.long_delay() : world_.short_delay(), [this] {
    awake_ = false;
    if (!done_ && (step() || has_input())) wake();
  });
}

bool Peer::write_some() {
  const size_t count = wire_.write(std::string_view(outbox_).substr(0, world_.piece_size()));
  outbox_.erase(0, count);
  return count > 0;
}

bool Client::step() {
  if (const std::string bytes = read_some(); !bytes.empty()) take(bytes);
  done_ = try_start_tunnel();
  if (done_) return false;
  if (is_input_over()) return leave(Ending::aborted);
  if (world_.strikes(kClientResets, is_mid_response())) {
    wire_.reset();
    return leave(Ending::abandoned);
  }
  if (world_.strikes(kClientCloses, is_mid_response()) || (is_satisfied() && !never_closes_)) {
    never_closes_ = false;
    if (!half_closed_) on_sending_fin();
    return leave(Ending::abandoned);
  }
  if (half_closed_) return false;
  const bool wrote = send();
  half_closed_ = world_.strikes(kClientHalfCloses);
  if (half_closed_) {
    on_sending_fin();
    wire_.end_output();
  }
  return wrote;
}

bool Client::leave(Ending ending) {
  give_up(ending);
  if (!never_closes_) wire_.close();
  done_ = true;
  return false;
}

}  // namespace proxyd::sim
