#include "simulation/serial_server.h"

#include "simulation/tunnel_peer.h"

namespace proxyd::sim {

using Framing = MessageReader::Framing;
using Then = Reply::Then;

size_t SerialServer::count_working() const {
  const bool is_answering = request_ != nullptr && reply_state_ != ReplyState::sent;
  return is_answering && !done_ && !tcp_.is_closed_by_other_end() ? 1 : 0;
}

bool SerialServer::is_exchange_over() const {
  return reply_state_ == ReplyState::sent && !reply_.is_cut_short && !answered_early_ &&
         tcp_.bytes_delivered() >= sent_size_;
}

bool SerialServer::step() {
  take(read_some());
  read_request();
  if (try_start_tunnel()) return false;
  world_.require(may_be_reused() || !is_request_read_ || !reader_.has_input(),
                 "a server got bytes behind the last request that its connection may carry");
  if (is_input_over()) {
    if (request_ != nullptr && !is_body_read_ && request_->status / 100 == 2 &&
        reply_state_ == ReplyState::sent && !tcp_.is_reset())
      request_->was_cut_short = true;
    return leave(/*by_reset=*/true);
  }
  if (world_.injects(kServerResets)) return leave(/*by_reset=*/true);
  return reply_state_ == ReplyState::sending && send_reply();
}

void SerialServer::read_request() {
  if (is_request_read_ && reply_state_ == ReplyState::sent && reply_.then == Then::next_request &&
      may_be_reused()) {
    request_ = nullptr;
    is_request_read_ = false;
    reply_state_ = ReplyState::not_begun;
  }
  if (request_ == nullptr) {
    if (!read_head()) return;
    begin_request();
  }
  if (is_request_read_) return;
  is_body_read_ = reader_.read_body(message_, framing_);
  ledger_.check_request_body(*request_, message_, is_body_read_);
  is_request_read_ = is_body_read_ && is_body_terminated();
  if (is_request_read_ && reply_state_ == ReplyState::sent && request_->status < 300)
    world_.count_event("upload ends after its answer");
  if (is_request_read_ && reply_state_ == ReplyState::not_begun) begin_reply();
}

void SerialServer::begin_request() {
  request_ = &ledger_.check_request_head(message_, protocol_);
  framing_ = message_.content_length() ? Framing::length : Framing::none;
  if (message_.is_chunked()) framing_ = Framing::chunks;
  on_request();
  answered_early_ = request_->has_upload() && world_.injects(kServerEarly);
  if (answered_early_) begin_reply();
}

void SerialServer::begin_reply() {
  reply_state_ = ReplyState::sending;
  reply_ = compose_reply();
  sent_size_ = 0;
  output_buffer_ = concat(reply_.bytes, reply_.early_bytes);
  if (reply_.pause_after >= reply_.bytes.size()) return;
  output_buffer_.resize(reply_.pause_after);
  request_->on_bytes_received = [this] { wake(); };
}

bool SerialServer::send_reply() {
  if (output_buffer_.empty() && sent_size_ < reply_.bytes.size()) {
    if (request_->bytes_received < reply_.pause_for) return false;
    world_.count_event("live response waits for its client");
    output_buffer_ = reply_.bytes.substr(sent_size_);
  }
  const size_t size = write_some();
  sent_size_ += size;
  if (sent_size_ >= reply_.whole_after) request_->answered_whole = true;
  if (sent_size_ < reply_.bytes.size()) return size > 0;
  finish_reply();
  return true;
}

void SerialServer::finish_reply() {
  reply_state_ = ReplyState::sent;
  if (!reply_.excess.empty()) tcp_.force_write(reply_.excess);
  if (reply_.then == Then::close || reply_.then == Then::reset) leave(reply_.then == Then::reset);
}

bool SerialServer::try_start_tunnel() {
  if (!is_request_read_ || reply_state_ != ReplyState::sent || reply_.then != Then::tunnel) return false;
  tunnel_ = std::make_unique<TunnelPeer>(
      world_, ledger_, tcp_, *request_, TunnelPeer::Role::server,
      TunnelPeer::Progress{.sent_size = sent_size_ - reply_.bytes.size(), .received = reader_.take_input()});
  done_ = true;
  return true;
}

}  // namespace proxyd::sim
