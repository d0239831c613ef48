#include "simulation/tunnel_peer.h"

#include <algorithm>

#include "simulation/random_config.h"

namespace proxyd::sim {
namespace {

using Fin = TunnelDirection::Fin;

constexpr Duration kTimeoutTolerance = 1s;

}  // namespace

TunnelPeer::TunnelPeer(World& world, Ledger& ledger, TcpEnd tcp, Request& request, Role role,
                       const Progress& progress)
    : Peer(world, ledger, std::move(tcp), role == Role::client ? kClientStalls : kServerStalls),
      request_(request),
      is_client_(role == Role::client),
      output_(is_client_ ? request.tunnel.to_server : request.tunnel.to_client),
      input_(is_client_ ? request.tunnel.to_client : request.tunnel.to_server),
      sent_size_(progress.sent_size) {
  if (sent_size_ > 0)
    world_.count_event(is_client_ ? "client sends early bytes" : "server sends early bytes");
  if (!is_client_ && request.has_upload()) world_.count_event("tunnel follows an upload");
  // The tunnel cannot be idle before the server has written the 101.
  if (!is_client_) request_.tunnel.last_write = world_.now();
  if (progress.sent_fin) send_fin();
  receive(progress.received);
}

bool TunnelPeer::step() {
  receive(read_some());
  if (tcp_.unread() == 0) {
    if (tcp_.input_ends() && !received_fin_) receive_fin();
    if (received_fin_ && sent_fin_) return leave(Ending::answered, /*by_reset=*/false);
    if (tcp_.is_reset() || tcp_.is_closed_by_other_end()) return leave(Ending::aborted, /*by_reset=*/true);
  }
  if (world_.injects(is_client_ ? kClientResets : kServerResets, is_mid_response())) {
    world_.count_event(is_client_ ? "client resets a tunnel" : "server resets a tunnel");
    return leave(Ending::abandoned, /*by_reset=*/true);
  }
  if (is_client_ && world_.injects(kClientCloses)) {
    if (!sent_fin_ && tcp_.unread() == 0) send_fin();
    return leave(Ending::abandoned, /*by_reset=*/false);
  }
  return !sent_fin_ && !is_paused_ && send();
}

void TunnelPeer::count_stall() const {
  world_.count_event(is_client_ ? "client stalls during tunnel" : "server stalls during tunnel");
}

void TunnelPeer::receive(std::string_view bytes) {
  if (bytes.empty()) return;
  world_.require(input_.bytes.substr(received_size_).starts_with(bytes), "wrong bytes in tunnel ",
                 request_.id);
  received_size_ += bytes.size();
  request_.tunnel.last_read = world_.now();
  if (sent_fin_)
    world_.count_event(is_client_ ? "half-closed client receives" : "half-closed server receives");
}

// When proxyd aborts a tunnel, it resets the client's connection but simply closes the server's. Any other
// FIN must be the far peer's, and must follow all of that peer's bytes.
void TunnelPeer::receive_fin() {
  received_fin_ = true;
  const bool is_relayed = input_.fin_sent_after == received_size_;
  input_.fin_received |= is_relayed && received_size_ == input_.bytes.size();
  world_.require(is_relayed || (!is_client_ && tcp_.is_closed_by_other_end()), "broken tunnel ", request_.id,
                 " seemed to end cleanly, after ", received_size_, " bytes");
}

bool TunnelPeer::send() {
  std::string_view unsent = output_.bytes.substr(sent_size_);
  // A peer that waits for a FIN keeps some bytes to send on the half-closed connection.
  const bool is_waiting = output_.fin == Fin::after_peers_fin && !received_fin_;
  if (is_waiting) unsent.remove_suffix(std::min(unsent.size(), output_.bytes.size() / 4));
  if (unsent.empty()) {
    if (is_waiting || output_.fin == Fin::never) return false;
    send_fin();
    return true;
  }
  const size_t size = tcp_.write(unsent.substr(0, world_.piece_size()));
  if (size == 0) return false;
  sent_size_ += size;
  request_.tunnel.last_write = world_.now();
  maybe_pause();
  return true;
}

void TunnelPeer::send_fin() {
  sent_fin_ = true;
  output_.fin_sent_after = sent_size_;
  tcp_.end_output();
}

void TunnelPeer::maybe_pause() {
  if (pauses_left_ == 0) return;
  if (--pauses_left_ == 0) world_.count_event("tunnel pauses twice");
  is_paused_ = true;
  world_.after(kLongSilence, [this] {
    is_paused_ = false;
    wake();
  });
}

// With no fault, only the idle timeout can abort a tunnel.
void TunnelPeer::check_idle_timeout() const {
  const Tunnel& tunnel = request_.tunnel;
  world_.require(world_.now() >= tunnel.last_write + kFaultFreeStreamTimeout - kTimeoutTolerance, "tunnel ",
                 request_.id, " was closed before its idle timeout");
  // A FIN may restart the timeout, and may follow the last byte by one pause.
  const Instant latest =
      std::max(tunnel.last_write + kLongSilence, tunnel.last_read) + kFaultFreeStreamTimeout;
  world_.require(world_.now() <= latest + kTimeoutTolerance, "tunnel ", request_.id,
                 " outlasted its idle timeout");
  world_.count_event("tunnel times out");
}

bool TunnelPeer::leave(Ending ending, bool by_reset) {
  if (is_client_) {
    if (world_.is_fault_free() && ending == Ending::aborted) check_idle_timeout();
    ledger_.end_tunnel(request_, ending);
  }
  by_reset ? tcp_.reset() : tcp_.close();
  done_ = true;
  return false;
}

}  // namespace proxyd::sim
