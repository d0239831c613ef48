#pragma once

#include <functional>
#include <list>
#include <memory>

#include "core/io/loop.h"
#include "services/control/commands.h"
#include "services/control/endpoint.h"

namespace proxyd::control {

// Serves the control socket. It takes commands only from the daemon's owner and root, and never blocks on a
// client.
class Server : Pinned, io::AcceptHandler {
 public:
  // The handler calls this exactly once, at any time while the server exists.
  using Reply = std::function<void(const Result<Json>&)>;
  // Tells a command that may wait forever whether its client is still connected. Invalid after the reply.
  using IsAwaited = std::function<bool()>;
  using Handler = std::function<void(const Request&, Reply, IsAwaited)>;

  Server(io::Loop& loop, Endpoint endpoint, Handler handler);
  ~Server();

  // Starts accepting. Until then, clients wait in the socket's backlog.
  void start();

  // Marks the pending requests for `command`, so that they can be told from later requests after an exec.
  void mark_under_way(CommandId command);
  // True if no request or reply is half transferred. save() leaves out any client in that state.
  bool is_between_messages() const;
  // Returns {endpoint, clients}.
  Json save(HandoverWriter& handover) const;
  // Restores the saved clients, and passes each unanswered request to the handler again.
  void resume_clients(const Json& saved, const HandoverReader& handover);

 private:
  class Session;

  void on_accepted(os::Fd socket) override;
  void on_accept_failed(int error) override;
  bool make_room();
  void remove_finished();

  io::Loop& loop_;
  Handler handler_;
  std::list<std::unique_ptr<Session>> sessions_;  // oldest first
  // Released before the sessions close, so that a client that sees its connection end can start a new daemon.
  Endpoint endpoint_;
  std::unique_ptr<io::Acceptor> acceptor_;
  Timer accept_again_{Callback::to<&Server::start>(this)};
  io::Deferred remove_finished_{Callback::to<&Server::remove_finished>(this)};
};

}  // namespace proxyd::control
