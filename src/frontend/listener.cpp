#include "frontend/listener.h"

#include <sys/socket.h>

#include <cerrno>

#include "core/base/text.h"

namespace proxyd::frontend {
namespace {

constexpr Duration kPauseAfterMakingRoom = std::chrono::milliseconds(2);
constexpr Duration kPauseAfterFailure = std::chrono::milliseconds(50);
constexpr Duration kLongShortage = std::chrono::milliseconds(250);
// This exceeds any backlog, but still ends the loop if clients keep arriving.
constexpr int kMaxQueued = 65536;
// The kernel wakes only one worker for a new connection. If it woke this one just as it stopped accepting,
// the other workers would not notice that connection until the next arrived. So a closing listener accepts a
// few more. A longer queue means that more are arriving, which will wake the others.
constexpr int kMaxUnnotified = 64;

}  // namespace

Listener::Listener(io::Loop& loop, os::Fd socket, std::string name, OnConnection on_connection,
                   OnShortage on_shortage, OnLongShortage on_long_shortage)
    : loop_(loop),
      socket_(std::move(socket)),
      name_(std::move(name)),
      on_connection_(std::move(on_connection)),
      on_shortage_(std::move(on_shortage)),
      on_long_shortage_(std::move(on_long_shortage)),
      acceptor_(loop.accept(socket_.get(), *this)) {
  acceptor_->resume();
}

void Listener::close(bool take_queued, std::function<void()> closed) {
  take_queued_ = take_queued;
  closed_ = std::move(closed);
  acceptor_->pause();
  loop_.arm(timer_, {});
}

void Listener::on_accept_failed(int error) {
  if (!closed_ && error == EMFILE && handle_shortage()) return loop_.arm(timer_, kPauseAfterMakingRoom);
  if (failures_.admits(telemetry::Level::error, loop_.now())) {
    failures_.log(telemetry::Level::error, system_error(concat("cannot accept on ", name_), error).message);
  }
  if (!closed_) loop_.arm(timer_, kPauseAfterFailure);
}

bool Listener::handle_shortage() {
  const Instant now = loop_.now();
  if (now > std::exchange(last_shortage_, now) + kLongShortage) shortage_began_ = now;
  if (on_shortage_()) return true;
  if (now < shortage_began_ + kLongShortage) return false;
  if (on_long_shortage_(socket_.get())) return true;
  shortage_began_ = now;
  return false;
}

void Listener::on_timer() {
  if (!closed_) return acceptor_->resume();
  if (!acceptor_->quiet()) return loop_.arm(timer_, {});
  acceptor_.reset();
  take_queued_connections();
  socket_.reset();
  std::exchange(closed_, {})();
}

void Listener::take_queued_connections() {
  for (int taken = 0; taken < (take_queued_ ? kMaxQueued : kMaxUnnotified); ++taken) {
    os::Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (connection) {
      on_connection_(std::move(connection));
    } else if (errno != ECONNABORTED && errno != EINTR) {
      return;
    }
  }
}

}  // namespace proxyd::frontend
