#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "core/io/loop.h"
#include "simulation/socket.h"

namespace proxyd::sim {

// A loop on the world's clock, with one listener. Its sockets are served in any order, and may be a turn
// late.
class Loop final : public io::Loop {
 public:
  explicit Loop(World& world);
  ~Loop() override;

  // Puts a connection in the listener's queue, and returns the client's end.
  WireEnd dial(const os::IpAddress& client, std::string_view name);
  size_t open_sockets() const;

  std::string_view name() const override { return "simulated"; }
  io::SocketPtr adopt(os::Fd socket, io::SocketHandler& handler) override;
  io::SocketPtr connect(const os::SocketAddress& address, io::SocketHandler& handler) override;
  std::unique_ptr<io::Acceptor> accept(int listener, io::AcceptHandler& handler) override;
  std::unique_ptr<io::Watcher> watch(int fd, io::Readiness interest,
                                     std::function<void(io::Readiness)> on_ready) override;

  // Starts a server for a connection that proxyd has made, and returns proxyd's end.
  std::function<WireEnd(uint16_t port)> reach_server;
  // Called wherever another event could come in.
  std::function<void()> between_callbacks = [] {};

 private:
  class Acceptor;
  struct Arrival {
    WireEnd wire;
    os::IpAddress client;
  };

  bool has_socket_work() const override;
  void wait(Duration patience) override { world_.advance(patience); }
  Instant read_clock() const override { return world_.now(); }
  void run_completions() override;
  void serve_ready_sockets() override;
  void send_flushed() override;
  void wake() override {}

  bool can_accept() const;
  void accept_one();
  std::vector<Socket*> pick_sockets();

  World& world_;
  std::vector<std::unique_ptr<Socket>> sockets_;  // closed ones too, until the turn ends
  Acceptor* acceptor_ = nullptr;
  std::deque<Arrival> backlog_;
  WireEnd being_accepted_;
};

// Stands for a socket or a listener where proxyd wants to own a descriptor.
os::Fd open_placeholder();

}  // namespace proxyd::sim
