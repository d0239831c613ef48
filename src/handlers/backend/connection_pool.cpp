#include "handlers/backend/connection_pool.h"

#include "core/base/recycler.h"

namespace proxyd::backend {
namespace {

constexpr size_t kMostIdle = 8192;

}  // namespace

// One idle connection, which closes when it expires. If it is watched, it also closes when the server closes
// or sends anything.
class ConnectionPool::Idle final : public ListNode<>, io::SocketHandler, public Pooled {
 public:
  Idle(ConnectionPool& pool, Duration keep_for, io::SocketPtr socket, Detached detached)
      : pool_(pool), socket_(std::move(socket)), detached_(std::move(detached)) {
    if (socket_) socket_->set_handler(*this);
    if (pool_.size_ == kMostIdle) pool_.idle_.front()->drop();
    pool_.loop_.arm(expiry_, keep_for);
    pool_.idle_.push_back(*this);
    ++pool_.size_;
  }

  // These three delete this object.
  io::SocketPtr release() {
    const std::unique_ptr<Idle> self(this);
    --pool_.size_;
    return std::move(socket_);
  }
  Detached release_detached() {
    Detached connection = socket_ ? detach_connection(*socket_) : std::move(detached_);
    drop();
    return connection;
  }
  void drop() { release(); }

 private:
  void on_received(Slice /*bytes*/) override { drop(); }
  void on_input_ended() override { drop(); }
  void on_receive_failed(int /*error*/) override { drop(); }
  void on_drained() override {}
  void on_send_failed(int /*error*/) override { drop(); }

  ConnectionPool& pool_;
  io::SocketPtr socket_;
  Detached detached_;  // in place of socket_, if the connection is not watched
  Timer expiry_{Callback::to<&Idle::drop>(this)};
};

ConnectionPool::ConnectionPool(io::Loop& loop) : loop_(loop) {}

ConnectionPool::~ConnectionPool() {
  while (!idle_.empty()) idle_.back()->drop();
}

void ConnectionPool::put(io::SocketPtr socket, Duration keep_for) {
  socket->receive(kSmallSize);
  new Idle(*this, keep_for, std::move(socket), {});
}

io::SocketPtr ConnectionPool::take() {
  io::SocketPtr socket;
  while (!socket && !idle_.empty()) socket = idle_.back()->release();
  return socket;
}

void ConnectionPool::put_detached(Detached connection, Duration keep_for) {
  new Idle(*this, keep_for, nullptr, std::move(connection));
}

Detached ConnectionPool::take_detached() {
  return idle_.empty() ? Detached() : idle_.back()->release_detached();
}

}  // namespace proxyd::backend
