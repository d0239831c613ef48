#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/io/loop.h"
#include "core/os/fd.h"
#include "services/telemetry/log.h"

namespace proxyd::frontend {

// Accepts connections from one listening socket, for one worker.
class Listener final : Pinned, io::AcceptHandler {
 public:
  using OnConnection = std::function<void(os::Fd)>;
  // Called when accept() has run out of descriptors. Returns true if trying again soon may work.
  using OnShortage = std::function<bool()>;
  // Called when the shortage has lasted too long for the queued clients. Returns true if more may be queued.
  using OnLongShortage = std::function<bool(int socket)>;

  Listener(io::Loop& loop, os::Fd socket, std::string name, OnConnection on_connection,
           OnShortage on_shortage, OnLongShortage on_long_shortage);
  ~Listener() = default;

  // Stops accepting without losing a connection that is already accepted. With `take_queued`, it first
  // empties the accept queue. `closed` may destroy the listener.
  void close(bool take_queued, std::function<void()> closed);

 private:
  void on_accepted(os::Fd socket) override { on_connection_(std::move(socket)); }
  void on_accept_failed(int error) override;
  bool handle_shortage();
  void on_timer();
  void take_queued_connections();

  io::Loop& loop_;
  os::Fd socket_;
  std::string name_;
  OnConnection on_connection_;
  OnShortage on_shortage_;
  OnLongShortage on_long_shortage_;
  Instant shortage_began_;
  Instant last_shortage_;
  std::unique_ptr<io::Acceptor> acceptor_;
  Timer timer_{Callback::to<&Listener::on_timer>(this)};
  telemetry::Throttle failures_;
  bool take_queued_ = false;
  std::function<void()> closed_;  // set while closing
};

}  // namespace proxyd::frontend
