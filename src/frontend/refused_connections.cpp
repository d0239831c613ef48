#include "frontend/refused_connections.h"

#include <sys/socket.h>

#include "core/base/recycler.h"
#include "protocol/http/date.h"
#include "protocol/http1/writer.h"
#include "request/error_response.h"

namespace proxyd::frontend {
namespace {

constexpr size_t kMaxOpen = 64;
constexpr Duration kLinger = std::chrono::seconds(1);

}  // namespace

// One refused connection. It reads and discards input, because closing with unread bytes would send a reset
// that could destroy the response.
class RefusedConnections::Entry final : public ListNode<>, io::SocketHandler, public Pooled {
 public:
  Entry(RefusedConnections& owner, io::SocketPtr socket) : owner_(owner), socket_(std::move(socket)) {
    socket_->set_handler(*this);
    socket_->flush();
    socket_->end_output();
    owner_.loop_.arm(limit_, kLinger);
    owner_.open_.push_back(*this);
    ++owner_.size_;
  }

  bool has_answered() const { return socket_->output().empty(); }

  void close() {
    --owner_.size_;
    delete this;
  }

 private:
  void on_drained() override { socket_->receive(kSmallSize); }
  void on_received(Slice /*bytes*/) override { socket_->receive(kSmallSize); }
  void on_input_ended() override { close(); }
  void on_receive_failed(int /*error*/) override { close(); }
  void on_send_failed(int /*error*/) override { close(); }

  RefusedConnections& owner_;
  io::SocketPtr socket_;
  Timer limit_{Callback::to<&Entry::close>(this)};
};

RefusedConnections::RefusedConnections(io::Loop& loop) : loop_(loop) {}

RefusedConnections::~RefusedConnections() {
  while (Entry* entry = open_.pop_front()) entry->close();
}

void RefusedConnections::write_answer(Chain& output, const http::Fault& fault) const {
  InlineArena<kKiB> arena;
  http::ResponseHead head(arena);
  const std::string_view body = request::make_error_response(fault, head);
  head.fields.add("Date", http::format_date(loop_.wall_time()));
  head.framing = {true, body.size()};
  http1::write_response_head(output, head, http1::Delimiter::length, http1::Persistence::close);
  output.append(body);
}

void RefusedConnections::refuse(io::SocketPtr socket, const http::Fault& fault) {
  write_answer(socket->output(), fault);
  linger(std::move(socket));
}

void RefusedConnections::refuse_synchronously(const os::Fd& socket, const http::Fault& fault) {
  Chain answer;
  write_answer(answer, fault);
  while (!answer.empty()) {
    const Slice piece = answer.take_front(answer.size());
    ::send(socket.get(), piece.view().data(), piece.size(), MSG_NOSIGNAL);
  }
  std::array<char, 16 * kKiB> request{};
  ::recv(socket.get(), request.data(), request.size(), 0);
}

bool RefusedConnections::close_answered() {
  const size_t before = size_;
  while (!open_.empty() && open_.front()->has_answered()) open_.pop_front()->close();
  return size_ < before;
}

void RefusedConnections::linger(io::SocketPtr socket) {
  // Responses are sent when the loop turn ends, so only one turn's refusals can exceed the bound.
  while (size_ >= kMaxOpen && open_.front()->has_answered()) open_.pop_front()->close();
  new Entry(*this, std::move(socket));
}

}  // namespace proxyd::frontend
