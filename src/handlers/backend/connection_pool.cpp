#include "handlers/backend/connection_pool.h"

#include "core/base/recycler.h"

namespace proxyd::backend {
namespace {

constexpr size_t kMostIdle = 8192;

}  // namespace

// One idle connection, which closes when it expires, or when the server closes or sends anything.
class ConnectionPool::Idle final : public ListNode<>, io::SocketHandler, public Pooled {
 public:
  Idle(ConnectionPool& pool, io::SocketPtr socket, Duration keep_for, Watch watch)
      : pool_(pool), socket_(std::move(socket)), watch_(watch) {
    socket_->set_handler(*this);
    pool_.loop_.arm(expiry_, keep_for);
    pool_.idle_.push_back(*this);
    ++pool_.size_;
  }

  bool is_watched() const { return watch_ == Watch::yes; }

  // Deletes this object.
  io::SocketPtr release() {
    const std::unique_ptr<Idle> self(this);
    --pool_.size_;
    return std::move(socket_);
  }

 private:
  void drop() { release(); }
  void on_received(Slice /*bytes*/) override { drop(); }
  void on_input_ended() override { drop(); }
  void on_receive_failed(int /*error*/) override { drop(); }
  void on_drained() override {}
  void on_send_failed(int /*error*/) override { drop(); }

  ConnectionPool& pool_;
  io::SocketPtr socket_;
  Watch watch_;
  Timer expiry_{Callback::to<&Idle::drop>(this)};
};

ConnectionPool::ConnectionPool(io::Loop& loop) : loop_(loop) {}

ConnectionPool::~ConnectionPool() {
  while (!idle_.empty()) idle_.back()->release();
}

void ConnectionPool::put(io::SocketPtr socket, Duration keep_for, Watch watch) {
  if (size_ == kMostIdle) idle_.front()->release();
  if (watch == Watch::yes) socket->receive(kSmallSize);
  new Idle(*this, std::move(socket), keep_for, watch);
}

io::SocketPtr ConnectionPool::take(Watch needed) {
  while (needed == Watch::yes && !idle_.empty() && !idle_.back()->is_watched()) idle_.back()->release();
  return idle_.empty() ? nullptr : idle_.back()->release();
}

}  // namespace proxyd::backend
