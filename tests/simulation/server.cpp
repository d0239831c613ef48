#include "simulation/server.h"

#include "simulation/tunnel_peer.h"

namespace proxyd::sim {
namespace {

using Framing = MessageReader::Framing;

// A careless proxy would take this for the response to the next request.
constexpr std::string_view kForgedResponse = "HTTP/1.1 200 OK\r\nX-Id: forged\r\nContent-Length: 0\r\n\r\n";
constexpr std::string_view kStrayText = "Warning: stray\r\n";

}  // namespace

bool Server::is_working() const {
  return request_ != nullptr && response_state_ != ResponseState::sent && !done_ &&
         !tcp_.is_closed_by_other_end();
}

bool Server::step() {
  reader_.add(read_some());
  read_request();
  if (try_start_tunnel()) return false;
  world_.require(!saw_upgrade_ || !is_request_read_ || !reader_.has_input(),
                 "a server got bytes behind an upgrade request that it had not accepted");
  if (is_input_over()) {
    if (request_ != nullptr && !is_request_read_ && request_->status / 100 == 2 &&
        response_state_ == ResponseState::sent && !tcp_.is_reset())
      request_->was_cut_short = true;
    return leave(/*by_reset=*/true);
  }
  if (world_.injects(kServerResets)) return leave(/*by_reset=*/true);
  if (response_state_ != ResponseState::sending) return false;
  return send_response();
}

bool Server::send_response() {
  if (output_buffer_.empty() && !after_pause_.empty()) {
    if (request_->bytes_received < pause_after_) return false;
    world_.count_event("live response waits for its client");
    output_buffer_ = std::exchange(after_pause_, {});
  }
  const bool wrote = write_some();
  if (output_buffer_.size() <= early_size_ && after_pause_.empty()) finish_response();
  return wrote || response_state_ != ResponseState::sending;
}

bool Server::try_start_tunnel() {
  if (!is_request_read_ || response_state_ != ResponseState::sent || after_response_ != AfterResponse::tunnel)
    return false;
  tunnel_ =
      std::make_unique<TunnelPeer>(world_, ledger_, tcp_, *request_, TunnelPeer::Role::server,
                                   TunnelPeer::Progress{.sent_size = early_size_ - output_buffer_.size(),
                                                        .received = reader_.take_input()});
  done_ = true;
  return true;
}

void Server::read_request() {
  if (is_request_read_ && response_state_ == ResponseState::sent &&
      after_response_ == AfterResponse::next_request) {
    request_ = nullptr;
    is_request_read_ = false;
    response_state_ = ResponseState::not_begun;
  }
  if (request_ == nullptr) {
    const bool is_reused = !message_.first_line.empty();
    if (!reader_.read_head(message_)) return;
    begin_request(is_reused);
  }
  if (is_request_read_) return;
  is_request_read_ = reader_.read_body(message_, framing_);
  ledger_.check_request_body(*request_, message_, is_request_read_);
  if (is_request_read_ && response_state_ == ResponseState::sent && request_->status < 300)
    world_.count_event("upload ends after its answer");
  if (is_request_read_ && response_state_ == ResponseState::not_begun) compose_response();
}

void Server::begin_request(bool is_reused) {
  world_.require(!sent_excess_bytes_, "a connection was used again after excess bytes");
  if (is_reused) world_.count_event("backend connection is reused");
  world_.require(!saw_upgrade_, "a connection was used again after a declined upgrade");
  request_ = &ledger_.check_request_head(message_);
  saw_upgrade_ = request_->offers_upgrade;
  world_.require(owner_ == nullptr || owner_ == request_->client, "request ", request_->id,
                 " came on a connection that another client had logged in on");
  if (owner_ != nullptr) world_.count_event("login is used again");
  if (request_->logs_in) owner_ = request_->client;
  framing_ = message_.content_length() ? Framing::length : Framing::none;
  if (message_.is_chunked()) framing_ = Framing::chunks;
  if (!leftover_.empty()) {
    request_->got_stray_text |= leftover_ == kStrayText;
    sent_excess_bytes_ = true;
    tcp_.force_write(std::exchange(leftover_, {}));
  }
  if (request_->has_upload() && world_.injects(kServerEarly)) compose_response();
}

void Server::compose_response() {
  response_state_ = ResponseState::sending;
  is_response_broken_ = false;
  output_buffer_ = world_.rng.one_in(8) ? "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" : "";
  output_buffer_ += concat("HTTP/1.1 ", request_->status, " Status\r\nX-Id: ", request_->id, "\r\n");
  if (request_->opens_tunnel()) return compose_101();
  output_buffer_ += concat("Content-Type: ", request_->content_type, "\r\n");
  if (request_->is_live && !request_->is_event_stream()) output_buffer_ += "X-Accel-Buffering: no\r\n";
  const Framing framing =
      world_.rng.pick({Framing::length, Framing::length, Framing::chunks, Framing::chunks, Framing::close});
  const bool closes =
      framing == Framing::close || message_.field("connection") == "close" || world_.rng.one_in(8);
  if (closes) output_buffer_ += "Connection: close\r\n";
  after_response_ =
      closes || world_.injects(kServerDropsIdle) ? AfterResponse::close : AfterResponse::next_request;
  if (request_->status != 204 && framing == Framing::length)
    output_buffer_ += concat("Content-Length: ", request_->response_body.size(), "\r\n");
  if (request_->status != 204 && framing == Framing::chunks)
    output_buffer_ += "Transfer-Encoding: chunked\r\n";
  output_buffer_ += "\r\n";
  if (request_->response_has_body()) append_body(framing);
  const bool declares_empty_body =
      request_->status != 204 && framing == Framing::length && request_->response_body.empty();
  if (!request_->response_has_body() && !declares_empty_body && world_.injects(kServerSendsLateBody)) {
    leftover_ = kForgedResponse;
  } else if (world_.injects(kServerSendsStrayLine)) {
    leftover_ = world_.rng.pick<std::string_view>({"\r\n", kStrayText});
  }
  inject_response_fault(framing == Framing::close);
  if (const size_t size = std::exchange(size_before_pause_, 0); size > 0 && size < output_buffer_.size()) {
    after_pause_ = output_buffer_.substr(size);
    output_buffer_.resize(size);
    request_->on_bytes_received = [this] { wake(); };
  }
}

// The pause proves that proxyd, and above all its compressor, holds back no part of a live response.
void Server::append_body(Framing framing) {
  const std::string_view body = request_->response_body;
  const auto append = [&](std::string_view part) {
    output_buffer_ += framing == Framing::chunks ? to_chunks(world_, part) : part;
  };
  pause_after_ = request_->is_live && !body.empty() ? world_.rng.between(1, body.size()) : 0;
  append(body.substr(0, pause_after_));
  if (pause_after_ > 0) size_before_pause_ = output_buffer_.size();
  append(body.substr(pause_after_));
  if (framing != Framing::chunks) return;
  is_response_broken_ = world_.injects(kServerBreaksChunk);
  output_buffer_ += last_chunk(is_response_broken_);
}

void Server::compose_101() {
  output_buffer_ += "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
  after_response_ = AfterResponse::tunnel;
  inject_response_fault(/*runs_to_close=*/true);
  if (is_response_broken_) return;
  early_size_ = request_->tunnel.to_client.early_size;
  output_buffer_ += request_->tunnel.to_client.bytes.substr(0, early_size_);
}

void Server::inject_response_fault(bool runs_to_close) {
  const bool withholds = world_.injects(kServerWithholds);
  if (withholds || world_.injects(kServerTruncates)) {
    is_response_broken_ = true;
    output_buffer_.resize(withholds ? 0 : world_.rng.between(1, output_buffer_.size() - 1));
    // If the body runs to the close, no proxy could tell a clean close from the body's end.
    after_response_ = world_.rng.pick({runs_to_close ? AfterResponse::reset : AfterResponse::close,
                                       AfterResponse::reset, AfterResponse::silence});
  } else if (!runs_to_close && world_.injects(kServerExceeds)) {
    sent_excess_bytes_ = appends_forged_response_ = true;
  }
}

// The forged response is written together with the real one. If it came after the next request, it would fool
// any proxy.
void Server::finish_response() {
  response_state_ = ResponseState::sent;
  if (!is_response_broken_) request_->answered_whole = true;
  if (appends_forged_response_) tcp_.force_write(kForgedResponse);
  if (after_response_ == AfterResponse::close || after_response_ == AfterResponse::reset)
    leave(after_response_ == AfterResponse::reset);
}

bool Server::leave(bool by_reset) {
  by_reset ? tcp_.reset() : tcp_.close();
  done_ = true;
  return false;
}

}  // namespace proxyd::sim
