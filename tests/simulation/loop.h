#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "core/io/loop.h"
#include "simulation/socket.h"

namespace proxyd::sim {

// An event loop on the simulated clock, with one listener. It serves its sockets in random order, and
// sometimes a turn late.
class Loop : public io::Loop {
 public:
  explicit Loop(World& world);
  ~Loop() override;

  // Puts a connection in the listener's queue, and returns the client's end.
  TcpEnd connect_client(const os::IpAddress& client, std::string_view name);
  size_t open_sockets() const;

  std::string_view name() const override { return "simulated"; }
  io::SocketPtr adopt(os::Fd socket, io::SocketHandler& handler) override;
  io::SocketPtr connect(const os::SocketAddress& address, io::SocketHandler& handler) override;
  std::unique_ptr<io::Acceptor> accept(int listener, io::AcceptHandler& handler) override;
  std::unique_ptr<io::Watcher> watch(int fd, io::Readiness interest,
                                     std::function<void(io::Readiness)> on_ready) override;

  // Starts a server for a connection that proxyd has made, and returns proxyd's end.
  std::function<TcpEnd(uint16_t port)> start_server;
  // Called between any two socket callbacks, where a real worker could get a reload or a drain.
  std::function<void()> between_callbacks = [] {};

 protected:
  bool has_socket_work() const override;

  World& world_;

 private:
  class Acceptor;
  struct QueuedClient {
    TcpEnd tcp;
    os::IpAddress client;
  };

  void wait(Duration timeout) override { world_.advance(timeout); }
  Instant read_clock() const override { return world_.now(); }
  void run_completions() override;
  void serve_ready_sockets() override;
  void send_flushed() override;
  void wake() override {}

  bool can_accept() const;
  void accept_one();
  std::vector<Socket*> pick_sockets();

  std::vector<std::unique_ptr<Socket>> sockets_;  // a closed socket stays until the turn ends
  Acceptor* acceptor_ = nullptr;
  std::deque<QueuedClient> backlog_;
  TcpEnd being_accepted_;
};

// Opens a dummy descriptor, for proxyd to own in place of a real socket or listener.
os::Fd open_placeholder();
// How many descriptors this process has open.
size_t count_descriptors();

}  // namespace proxyd::sim
