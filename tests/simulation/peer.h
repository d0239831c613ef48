#pragma once

#include <memory>
#include <string>

#include "simulation/ledger.h"
#include "simulation/tcp_end.h"

namespace proxyd::sim {

// A scripted client or server on one connection. It acts in small steps. It has no timeout of its own, so the
// seed fails if proxyd leaves it waiting.
class Peer : Pinned {
 public:
  virtual ~Peer() = default;
  bool is_done() const { return done_ && (!tunnel_ || tunnel_->is_done()); }
  bool is_in_tunnel() const { return tunnel_ && !tunnel_->is_done(); }

 protected:
  Peer(World& world, Ledger& ledger, TcpEnd tcp, const Fault& stall);

  // Acts once. Returns true if another step is needed even if proxyd does nothing.
  virtual bool step() = 0;
  virtual bool has_input() const { return tcp_.unread() > 0 || is_input_over(); }
  virtual void count_stall() const { ledger_.count_during_responses(stall_.name, this); }
  virtual bool is_mid_response() const { return ledger_.has_response_in_progress(this); }
  // Called at the moment when proxyd reads, writes or closes.
  virtual void on_tcp_change() {}
  // Schedules a step.
  void wake();

  std::string read_some() { return tcp_.read(world_.piece_size()); }
  // Writes part of `output_buffer_`. Returns the number of bytes written.
  size_t write_some();
  bool is_input_over() const { return tcp_.unread() == 0 && (tcp_.input_ends() || tcp_.is_reset()); }

  World& world_;
  Ledger& ledger_;
  TcpEnd tcp_;
  std::string output_buffer_;
  bool done_ = false;
  std::unique_ptr<Peer> tunnel_;  // takes over the connection after a 101

 private:
  const Fault& stall_;
  bool awake_ = false;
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
