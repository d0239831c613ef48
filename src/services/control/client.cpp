#include "services/control/client.h"

#include <poll.h>
#include <sys/syscall.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "services/control/endpoint.h"
#include "services/control/message_socket.h"

namespace proxyd::control {
namespace {

constexpr int kExitTimeoutMs = 10'000;

// Sends one request, and runs the loop until the reply or the timeout.
class Call final : MessageSocketHandler {
 public:
  Call(io::Loop& loop, os::Fd socket, const Request& request)
      : loop_(loop), request_(request), connection_(loop, std::move(socket), kReplyLimits, *this) {}

  Result<Json> run() {
    connection_.send(encode_request(request_));
    loop_.arm(timeout_, request_.command->timeout);
    loop_.run();
    return outcome_;
  }

 private:
  void on_message(Message message) override {
    outcome_ = decode_reply(message);
    if (outcome_ && request_.command->ends_daemon) return;  // the connection closes as the daemon exits
    connection_.close();
    loop_.stop();
  }

  void on_closed(const Error& reason) override {
    if (!outcome_) outcome_ = Error{concat("the daemon did not answer: ", reason.message), reason.code};
    loop_.stop();
  }

  void on_timeout() { loop_.stop(); }

  io::Loop& loop_;
  const Request& request_;
  MessageSocket connection_;
  Timer timeout_{Callback::to<&Call::on_timeout>(this)};
  Result<Json> outcome_ = Error{"the daemon did not answer in time"};
};

Result<os::Fd> connect_to_daemon(const std::string& path) {
  if (auto checked = check_socket_folder(path); !checked) return checked.error();
  auto socket = os::connect_to_path(path);
  if (socket) return socket;
  const Error& error = socket.error();
  if (error.code == ENOENT || error.code == ECONNREFUSED) {
    return Error{concat("proxyd is not running: nothing listens on ", path)};
  }
  return Error{concat("cannot reach proxyd at ", path, ": ", error.message)};
}

// Returns a pidfd, which is empty if the daemon is in another PID namespace or the kernel is too old.
os::Fd watch_peer_process(int socket) {
  const auto peer = os::peer_credentials(socket);
  return os::Fd(peer && peer->pid > 0 ? static_cast<int>(::syscall(SYS_pidfd_open, peer->pid, 0)) : -1);
}

bool has_exited(const os::Fd& process) {
  pollfd exited{.fd = process.get(), .events = POLLIN};
  return ::poll(&exited, 1, kExitTimeoutMs) == 1;
}

}  // namespace

Result<Json> run_command(const std::string& socket_path, const Request& request) {
  auto socket = connect_to_daemon(socket_path);
  if (!socket) return socket.error();
  const auto loop = io::make_epoll_loop();
  if (!loop) return loop.error();

  const os::Fd process = request.command->ends_daemon ? watch_peer_process(socket->get()) : os::Fd();
  auto outcome = Call(**loop, std::move(*socket), request).run();
  // A daemon that was already exiting may close the connection without a reply.
  if (!process || (!outcome && outcome.error().code != EPIPE)) return outcome;
  if (!has_exited(process)) return Error{"the daemon has not exited"};
  return outcome ? std::move(*outcome) : Json::object();
}

}  // namespace proxyd::control
