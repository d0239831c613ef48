#pragma once

#include <memory>
#include <string>

#include "simulation/ledger.h"
#include "simulation/wire.h"

namespace proxyd::sim {

// A scripted client or server on one connection. It moves in small steps, and has no timeout of its own: a
// wait that proxyd does not end fails the seed.
class Peer : Pinned {
 public:
  virtual ~Peer() = default;
  bool is_done() const { return done_ && (!tunnel_ || tunnel_->is_done()); }
  bool is_in_tunnel() const { return tunnel_ && !tunnel_->is_done(); }

 protected:
  Peer(World& world, Ledger& ledger, WireEnd wire, const Fault& stall);

  // Acts once. True if there may be more to do even if proxyd does nothing.
  virtual bool step() = 0;
  virtual bool has_input() const { return wire_.unread() > 0 || is_input_over(); }
  virtual void note_stall() const { ledger_.note_during_responses(stall_.name, this); }
  virtual bool is_mid_response() const { return ledger_.has_response_in_progress(this); }
  // Schedules a step.
  void wake();

  std::string read_some() { return wire_.read(world_.piece_size()); }
  // From `outbox_`. True if it wrote any.
  bool write_some();
  bool is_input_over() const { return wire_.unread() == 0 && (wire_.input_ends() || wire_.is_reset()); }

  World& world_;
  Ledger& ledger_;
  WireEnd wire_;
  std::string outbox_;
  bool done_ = false;
  std::unique_ptr<Peer> tunnel_;  // takes over the connection after a 101

 private:
  const Fault& stall_;
  bool awake_ = false;
};

// What clients of both protocols share: the ways to leave.
class Client : public Peer {
 protected:
  Client(World& world, Ledger& ledger, WireEnd wire) : Peer(world, ledger, std::move(wire), kClientStalls) {}

  virtual void take(std::string_view bytes) = 0;
  // True if it wrote any.
  virtual bool send() = 0;
  // Has had all its answers.
  virtual bool is_satisfied() const = 0;
  // Ends the requests that are still open.
  virtual void give_up(Ending ending) = 0;
  // Called just before the client half-closes or closes.
  virtual void on_sending_fin() {}
  // Returns true if it has handed the connection to `tunnel_`.
  virtual bool try_start_tunnel() { return false; }

  bool half_closed_ = false;

 private:
  bool step() final;
  bool leave(Ending ending);

  bool never_closes_ = world_.dice.one_in(4);
};

std::unique_ptr<Peer> make_http1_client(World& world, Ledger& ledger, WireEnd wire);
std::unique_ptr<Peer> make_http2_client(World& world, Ledger& ledger, WireEnd wire);

}  // namespace proxyd::sim
