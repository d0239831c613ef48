#include "simulation/server.h"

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
  if (is_input_over()) {
    if (request_ != nullptr && !is_read_ && request_->status < 300 && answer_ == Answer::sent &&
        !wire_.is_reset())
      request_->was_cut_short = true;
    return leave(/*by_reset=*/true);
  }
  if (world_.strikes(kServerResets)) return leave(/*by_reset=*/true);
  if (answer_ != Answer::sending) return false;
  const bool wrote = write_some();
  if (outbox_.empty()) finish_answer();
  return wrote || answer_ != Answer::sending;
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
  request_ = &ledger_.see_head(message_);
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
  if (world_.dice.one_in(6)) outbox_ += "X-Accel-Buffering: no\r\n";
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
  if (request_->answer_has_body() && framing == Framing::chunks) {
    is_spoilt_ = world_.strikes(kServerBreaksChunk);
    outbox_ += chunked(world_, request_->answer, is_spoilt_);
  } else if (request_->answer_has_body()) {
    outbox_ += request_->answer;
  }
  const bool promises_nothing =
      request_->status != 204 && framing == Framing::length && request_->answer.empty();
  if (!request_->answer_has_body() && !promises_nothing && world_.strikes(kServerSendsLateBody)) {
    leftover_ = kForgery;
  } else if (world_.strikes(kServerSendsStrayLine)) {
    leftover_ = world_.dice.pick<std::string_view>({"\r\n", kStrayText});
  }
  spoil_answer(framing == Framing::close);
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
