#include "simulation/server.h"

#include "simulation/tunnel_peer.h"

namespace proxyd::sim {
namespace {

using Framing = MessageReader::Framing;

// It would pass for the next request's answer.
constexpr std::string_view kForgery = "HTTP/1.1 200 OK\r\nX-Id: forged\r\nContent-Length: 0\r\n\r\n";
constexpr std::string_view kStrayText = "Warning: stray\r\n";

}  // namespace

bool Server::is_working() const {
  return request_ != nullptr && answer_ != Answer::sent && !done_ && !wire_.is_deserted();
}

bool Server::step() {
  reader_.add(read_some());
  read_request();
  if (try_start_tunnel()) return false;
  world_.require(!saw_upgrade_ || !is_read_ || !reader_.has_input(),
                 "a server got bytes behind an upgrade request that it had not accepted");
  if (is_input_over()) {
    if (request_ != nullptr && !is_read_ && request_->status / 100 == 2 && answer_ == Answer::sent &&
        !wire_.is_reset())
      request_->was_cut_short = true;
    return leave(/*by_reset=*/true);
  }
  if (world_.strikes(kServerResets)) return leave(/*by_reset=*/true);
  if (answer_ != Answer::sending) return false;
  return send_answer();
}

bool Server::send_answer() {
  if (outbox_.empty() && !after_pause_.empty()) {
    if (request_->bytes_received < pause_after_) return false;
    world_.note("live response waits for its client");
    outbox_ = std::exchange(after_pause_, {});
  }
  const bool wrote = write_some();
  if (outbox_.size() <= early_size_ && after_pause_.empty()) finish_answer();
  return wrote || answer_ != Answer::sending;
}

bool Server::try_start_tunnel() {
  if (!is_read_ || answer_ != Answer::sent || then_ != Then::tunnel) return false;
  tunnel_ = std::make_unique<TunnelPeer>(
      world_, ledger_, wire_, *request_, TunnelPeer::Role::server,
      TunnelPeer::Progress{.sent_size = early_size_ - outbox_.size(), .received = reader_.take_input()});
  done_ = true;
  return true;
}

void Server::read_request() {
  if (is_read_ && answer_ == Answer::sent && then_ == Then::next_request) {
    request_ = nullptr;
    is_read_ = false;
    answer_ = Answer::not_begun;
  }
  if (request_ == nullptr) {
    const bool is_reused = !message_.first_line.empty();
    if (!reader_.read_head(message_)) return;
    begin_request(is_reused);
  }
  if (is_read_) return;
  is_read_ = reader_.read_body(message_, framing_);
  ledger_.see_body(*request_, message_, is_read_);
  if (is_read_ && answer_ == Answer::sent && request_->status < 300)
    world_.note("upload ends after its answer");
  if (is_read_ && answer_ == Answer::not_begun) compose_answer();
}

void Server::begin_request(bool is_reused) {
  world_.require(!exceeds_, "a connection was used again after excess bytes");
  if (is_reused) world_.note("backend connection is reused");
  world_.require(!saw_upgrade_, "a connection was used again after a declined upgrade");
  request_ = &ledger_.see_head(message_);
  saw_upgrade_ = request_->offers_upgrade;
  world_.require(owner_ == nullptr || owner_ == request_->client, "request ", request_->id,
                 " came on a connection that another client had logged in on");
  if (owner_ != nullptr) world_.note("login is used again");
  if (request_->logs_in) owner_ = request_->client;
  framing_ = message_.content_length() ? Framing::length : Framing::none;
  if (message_.is_chunked()) framing_ = Framing::chunks;
  if (!leftover_.empty()) {
    request_->met_stray_text |= leftover_ == kStrayText;
    exceeds_ = true;
    wire_.cram(std::exchange(leftover_, {}));
  }
  if (request_->has_upload() && world_.strikes(kServerEarly)) compose_answer();
}

void Server::compose_answer() {
  answer_ = Answer::sending;
  is_spoilt_ = false;
  outbox_ = world_.dice.one_in(8) ? "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" : "";
  outbox_ += concat("HTTP/1.1 ", request_->status, " Status\r\nX-Id: ", request_->id, "\r\n");
  if (request_->opens_tunnel()) return compose_switch();
  outbox_ += concat("Content-Type: ", request_->content_type, "\r\n");
  if (request_->is_live && !request_->is_event_stream()) outbox_ += "X-Accel-Buffering: no\r\n";
  const Framing framing =
      world_.dice.pick({Framing::length, Framing::length, Framing::chunks, Framing::chunks, Framing::close});
  const bool closes =
      framing == Framing::close || message_.field("connection") == "close" || world_.dice.one_in(8);
  if (closes) outbox_ += "Connection: close\r\n";
  then_ = closes || world_.strikes(kServerDropsIdle) ? Then::close : Then::next_request;
  if (request_->status != 204 && framing == Framing::length)
    outbox_ += concat("Content-Length: ", request_->answer.size(), "\r\n");
  if (request_->status != 204 && framing == Framing::chunks) outbox_ += "Transfer-Encoding: chunked\r\n";
  outbox_ += "\r\n";
  if (request_->answer_has_body()) append_body(framing);
  const bool promises_nothing =
      request_->status != 204 && framing == Framing::length && request_->answer.empty();
  if (!request_->answer_has_body() && !promises_nothing && world_.strikes(kServerSendsLateBody)) {
    leftover_ = kForgery;
  } else if (world_.strikes(kServerSendsStrayLine)) {
    leftover_ = world_.dice.pick<std::string_view>({"\r\n", kStrayText});
  }
  spoil_answer(framing == Framing::close);
  if (const size_t size = std::exchange(size_before_pause_, 0); size > 0 && size < outbox_.size()) {
    after_pause_ = outbox_.substr(size);
    outbox_.resize(size);
    request_->on_bytes_received = [this] { wake(); };
  }
}

// The pause proves that proxyd, and above all its compressor, holds back no part of a live response.
void Server::append_body(Framing framing) {
  const std::string_view body = request_->answer;
  const auto append = [&](std::string_view part) {
    outbox_ += framing == Framing::chunks ? to_chunks(world_, part) : part;
  };
  pause_after_ = request_->is_live && !body.empty() ? world_.dice.between(1, body.size()) : 0;
  append(body.substr(0, pause_after_));
  if (pause_after_ > 0) size_before_pause_ = outbox_.size();
  append(body.substr(pause_after_));
  if (framing != Framing::chunks) return;
  is_spoilt_ = world_.strikes(kServerBreaksChunk);
  outbox_ += last_chunk(is_spoilt_);
}

void Server::compose_switch() {
  outbox_ += "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
  then_ = Then::tunnel;
  spoil_answer(/*runs_to_close=*/true);
  if (is_spoilt_) return;
  early_size_ = request_->tunnel.to_client.early_size;
  outbox_ += request_->tunnel.to_client.bytes.substr(0, early_size_);
}

void Server::spoil_answer(bool runs_to_close) {
  const bool withholds = world_.strikes(kServerWithholds);
  if (withholds || world_.strikes(kServerTruncates)) {
    is_spoilt_ = true;
    outbox_.resize(withholds ? 0 : world_.dice.between(1, outbox_.size() - 1));
    // No one could tell a clean close from the end of such a body.
    then_ = world_.dice.pick({runs_to_close ? Then::reset : Then::close, Then::reset, Then::silence});
  } else if (!runs_to_close && world_.strikes(kServerExceeds)) {
    exceeds_ = appends_forgery_ = true;
  }
}

// After a response with a body, a forgery that came with the next request would fool any proxy.
void Server::finish_answer() {
  answer_ = Answer::sent;
  if (!is_spoilt_) request_->answered_whole = true;
  if (appends_forgery_) wire_.cram(kForgery);
  if (then_ == Then::close || then_ == Then::reset) leave(then_ == Then::reset);
}

bool Server::leave(bool by_reset) {
  by_reset ? wire_.reset() : wire_.close();
  done_ = true;
  return false;
}

}  // namespace proxyd::sim
