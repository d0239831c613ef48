#pragma once

#include <memory>
#include <string>

#include "simulation/actor.h"
#include "simulation/ledger.h"

namespace proxyd::sim {

// An actor that reports to the ledger.
class Peer : public Actor {
 public:
  bool is_done() const { return done_ && (!tunnel_ || tunnel_->is_done()); }
  bool is_in_tunnel() const { return tunnel_ && !tunnel_->is_done(); }

 protected:
  Peer(World& world, Ledger& ledger, TcpEnd tcp, const Fault& stall)
      : Actor(world, std::move(tcp), stall), ledger_(ledger) {}

  void count_stall() const override { ledger_.count_during_responses(stall_.name, this); }
  bool is_mid_response() const override { return ledger_.has_response_in_progress(this); }

  Ledger& ledger_;
  std::unique_ptr<Peer> tunnel_;  // takes over the connection after a 101
};

// The base of the HTTP/1 and HTTP/2 clients. It decides when the client closes, half-closes or resets.
class Client : public Peer {
 protected:
  Client(World& world, Ledger& ledger, TcpEnd tcp) : Peer(world, ledger, std::move(tcp), kClientStalls) {}

  virtual void take(std::string_view bytes) = 0;
  // Returns true if any bytes were written.
  virtual bool send() = 0;
  // Whether every request has been made and has ended.
  virtual bool has_finished_requests() const = 0;
  // Ends the requests that are still open.
  virtual void end_open_requests(Ending ending) = 0;
  // Called just before the client half-closes or closes.
  virtual void on_sending_fin() {}
  // Returns true once the connection has been handed to `tunnel_`.
  virtual bool try_start_tunnel() { return false; }

  bool half_closed_ = false;

 private:
  bool step() final;
  bool leave(Ending ending);

  bool never_closes_ = world_.rng.one_in(4);
};

std::unique_ptr<Peer> make_http1_client(World& world, Ledger& ledger, TcpEnd tcp);
std::unique_ptr<Peer> make_http2_client(World& world, Ledger& ledger, TcpEnd tcp);

}  // namespace proxyd::sim
