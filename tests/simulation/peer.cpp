#include "simulation/peer.h"

namespace proxyd::sim {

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
