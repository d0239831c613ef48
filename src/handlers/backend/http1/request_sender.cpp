#include "handlers/backend/http1/request_sender.h"

#include <algorithm>

#include "protocol/http1/writer.h"

namespace proxyd::backend {

RequestSender::RequestSender(const io::SocketPtr& socket, const http::RequestHead& request)
    : socket_(socket),
      body_unsent_(request.framing.content_length),
      delimiter_(http1::delimiter_of(request)),
      state_(request.framing.has_body ? State::sending : State::complete) {}

void RequestSender::write_head(const RoundTripPlan& plan) {
  sent_before_ = socket_->bytes_sent();
  if (plan.own_head != nullptr) {
    socket_->output() = std::move(*plan.own_head);
    return;
  }
  // Told to close, Node does so as soon as it has answered, though its application is still reading the body.
  const bool keep_alive = plan.limits.keep_alive || plan.request.framing.has_body;
  http1::write_request_head(socket_->output(), plan.request, plan.default_authority, keep_alive);
}

void RequestSender::send_body(http::Stream& stream) {
  // One byte more than the body has, so that its end is read in the same pass.
  const size_t wanted = std::min<uint64_t>(body_unsent_.value_or(kBulkSize) + 1, kBulkSize);
  for (size_t room = state_ == State::sending ? socket_->send_room(wanted) : 0; room > 0;) {
    http::BodyRead read = stream.read_body(room);
    if (!socket_) return;
    if (read.kind != http::BodyRead::Kind::data) {
      state_ = read.kind == http::BodyRead::Kind::end ? State::complete : State::awaiting_body;
      if (state_ == State::complete)
        http1::write_end(socket_->output(), stream.request_trailers(), delimiter_);
      break;
    }
    room -= read.bytes.size();
    if (body_unsent_) *body_unsent_ -= read.bytes.size();
    http1::write_data(socket_->output(), std::move(read.bytes), delimiter_);
  }
  if (!socket_->output().empty()) socket_->flush();
}

bool RequestSender::resume() {
  if (state_ != State::awaiting_body) return false;
  state_ = State::sending;
  return true;
}

// A server that has the last byte may answer before the stream has said that it was the last.
bool RequestSender::has_written_all() const {
  const bool has_last_byte = state_ == State::complete || (state_ != State::cut_short && body_unsent_ == 0U);
  return has_last_byte && socket_->output().empty();
}

bool RequestSender::is_under_way() const {
  if (state_ == State::cut_short) return false;
  return !has_written_all() || (needs_polling() && socket_->bytes_delivered() < socket_->bytes_sent());
}

bool RequestSender::poll_delivery() {
  const uint64_t before = delivered_;
  delivered_ = std::max(before, socket_->bytes_delivered());
  return delivered_ > std::max(before, large_from());
}

bool RequestSender::is_small_and_delivered() const {
  return has_written_all() && bytes_sent() <= kLargeUpload &&
         socket_->bytes_delivered() >= socket_->bytes_sent();
}

}  // namespace proxyd::backend
