#pragma once

#include <functional>
#include <list>
#include <memory>

#include "core/io/loop.h"
#include "services/control/commands.h"
#include "services/control/endpoint.h"

namespace proxyd::control {

// Takes commands from the daemon's owner and from root. No client can make it wait.
class Server : Pinned, io::AcceptHandler {
 public:
  // Call it once, at any time while the server lives.
  using Reply = std::function<void(const Result<Json>&)>;
  // Whether the client is still there, for a command that may wait without end. Not for use after the reply.
  using IsAwaited = std::function<bool()>;
  using Handler = std::function<void(const Request&, Reply, IsAwaited)>;

  Server(io::Loop& loop, Endpoint endpoint, Handler handler);
  ~Server();

  // Until this, clients wait in the socket's queue.
  void start();

  // Marks the requests for `command` that have come so far, to tell them from later ones after an exec.
  void mark_under_way(CommandId command);
  // No request or reply is half-way through its socket. save() leaves out a client for which one is.
  bool is_between_messages() const;
  // {endpoint, clients}
  Json save(HandoverWriter& handover) const;
  // Hands the handler every request that had no reply yet.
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
  Endpoint
      endpoint_;  // released before the sessions close, so that a client that sees the end can start a daemon
  std::unique_ptr<io::Acceptor> acceptor_;
  Timer accept_again_{Callback::to<&Server::start>(this)};
  io::Deferred remove_finished_{Callback::to<&Server::remove_finished>(this)};
};

}  // namespace proxyd::control
