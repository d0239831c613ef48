#pragma once

#include <vector>

#include "process/master/server_query.h"
#include "services/control/server.h"

namespace proxyd::master {

// Implements the commands `drain` and `enable`. The drained flag is stored in the SharedBackend, so it
// outlasts the command.
class ServerDrainer : Pinned {
 public:
  ServerDrainer(io::Loop& loop, const Children& children, const WorkerSupervisor& supervisor,
                QueryRouter& queries)
      : loop_(loop),
        children_(children),
        supervisor_(supervisor),
        server_query_(children, supervisor, queries) {}

  // Replies once the server has no request in progress.
  void drain(std::string_view backend, std::string_view server, control::Server::Reply reply,
             control::Server::IsAwaited is_awaited);
  void enable(std::string_view backend, std::string_view server, control::Server::Reply reply);
  // Call this whenever a child's state may have changed.
  void advance();

 private:
  struct Wait {
    SharedJson target;
    control::Server::Reply reply;
    control::Server::IsAwaited is_awaited;
  };

  void on_state(Wait wait, const Result<Json>& state);
  void poll();

  io::Loop& loop_;
  const Children& children_;
  const WorkerSupervisor& supervisor_;
  ServerQuery server_query_;
  // Commands wait for a migration to end, since it would lose a flag that was set after it read the states.
  std::vector<std::function<void()>> postponed_;
  std::vector<Wait> polling_;  // drains that wait for the next poll
  Timer poll_timer_{Callback::to<&ServerDrainer::poll>(this)};
};

}  // namespace proxyd::master
