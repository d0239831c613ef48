#include "frontend/http1_stream.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace proxyd::frontend {
namespace {

using http::Fault;
using http::FaultKind;
using http1::Delimiter;

constexpr Fault kBadChunk{FaultKind::bad_request, "the body's chunks or trailers are malformed"};
constexpr Fault kBodyCutShort{FaultKind::bad_request, "the connection closed in mid-body"};

constexpr size_t kLargestHeldForLastChunk = 96 * kKiB;

}  // namespace

Http1Stream::Http1Stream(Http1Connection& connection, Instant began)
    : connection_(connection),
      loop_(connection.context().loop),
      exchange_(connection.context(), *this, connection.client_info(), began),
      decoder_(http1::Sender::client, exchange_.head().fields.arena()),
      limits_(TransferMonitor::Limits::of(connection.context().clients())) {}

void Http1Stream::start(http1::RequestParser& parser) {
  http::RequestHead& request = exchange_.head();
  const http1::RequestParser::Parsed parsed = parser.parse(connection_.input(), request);
  if (parsed.fault != nullptr) return exchange_.fail(*parsed.fault);
  next_ = parsed.keep_alive ? Next::another_request : Next::close;
  decoder_.begin(http1::delimiter_of(request), request.framing,
                 connection_.context().clients().max_header.bytes);
  if (decoder_.ended()) connection_.watch_client();
  if (!check_memory()) return;
  exchange_.start();
  // Behind a trusted proxy, the real client is known only now, so charge the memory to it.
  connection_.reserve_head_memory(excess_bytes());
}

bool Http1Stream::evict(const Fault& fault) {
  const bool is_unanswered = !response_began_;
  next_ = Next::linger;
  exchange_.fail(fault);
  return is_unanswered && response_over_;
}

void Http1Stream::finish() {
  const bool cut_short = !response_over_ || !connection_.socket().output().empty() || next_ == Next::reset;
  if (cut_short && delimiter_ == Delimiter::close) connection_.socket().reset_on_close();
  if (half_close_probe_.has_started() && !is_over_ && (cut_short || !half_close_probe_.is_all_delivered()))
    exchange_.on_client_gone();
  exchange_.finish();
  rate_check_.cancel();
  advance_.cancel();
  half_close_probe_.stop();
}

void Http1Stream::on_half_closed() {
  half_close_probe_.start(connection_.socket());
  exchange_.on_half_closed();
}

void Http1Stream::on_reset() {
  if (!download_monitor_.waiting()) exchange_.on_client_cancelled();
}

void Http1Stream::on_input() {
  upload_monitor_.stop_waiting(loop_.unpaused_now());
  if (decoder_.ended()) return connection_.watch_client();
  ignoring_body_ ? ignore_body() : exchange_.on_body_ready();
  if (!decoder_.ended()) check_memory();
}

size_t Http1Stream::excess_bytes() {
  const size_t bytes = exchange_.head().fields.arena().overflow_size() + decoder_.held_size();
  return subtract_or_zero(bytes, RequestMemory::kFreeForRequest);
}

bool Http1Stream::check_memory() {
  if (connection_.reserve_head_memory(excess_bytes())) return true;
  exchange_.fail(kNoRoomForHead);
  return false;
}

// Discards the body. The connection stays reusable if the whole body arrives before the response head is
// sent.
void Http1Stream::ignore_body() {
  if (decoder_.ended()) return;
  if (std::exchange(keeps_body_, false)) {
    next_ = std::max(next_, Next::linger);
    loop_.defer(advance_);
  }
  ignoring_body_ = true;
  body_fault_ = nullptr;
  upload_monitor_.stop_waiting(loop_.unpaused_now());
  while (!decoder_.decode(connection_.input(), kBulkSize).empty()) {
  }
  if (decoder_.malformed()) connection_.input() = {};
  connection_.watch_client();
}

http::BodyRead Http1Stream::read_body(size_t most) {
  if (decoder_.ended()) return {http::BodyRead::Kind::end};
  Slice bytes = decoder_.decode(connection_.input(), most);
  body_bytes_ += bytes.size();
  if (!bytes.empty()) upload_monitor_.note_progress(body_bytes_, limits_);
  if (bytes.empty() && connection_.input_ended()) decoder_.end_input();
  if (decoder_.ended() && (past_body_ || response_over_)) loop_.defer(advance_);
  if (decoder_.ended() && !past_body_) connection_.watch_client();
  if (!bytes.empty()) return {http::BodyRead::Kind::data, std::move(bytes)};
  return decoder_.ended() ? http::BodyRead{http::BodyRead::Kind::end} : await_body(most);
}

http::BodyRead Http1Stream::await_body(size_t most) {
  if (decoder_.malformed() || connection_.input_ended()) {
    body_fault_ = decoder_.malformed() ? &kBadChunk : &kBodyCutShort;
    loop_.defer(advance_);
  } else {
    connection_.socket().receive(std::clamp(most, kSmallSize, decoder_.receive_size()));
    if (!past_body_) wait_on(upload_monitor_);
  }
  return {http::BodyRead::Kind::wait};
}

// After the body has ended, the connection's pending receive detects a disconnect.
void Http1Stream::watch_for_departure() {
  if (!decoder_.ended()) connection_.socket().watch_hangup();
}

void Http1Stream::send_head(http::ResponseHead& head) {
  const bool http10 = exchange_.head().version == http::Version::http10;
  auto persistence = http1::Persistence::implied;
  if (head.is_interim() && http10) return;
  response_began_ = !head.is_interim();
  if (head.traits.is_duplex) {
    open_tunnel();
  } else if (!head.is_interim()) {
    choose_framing(head);
    if (http10) persistence = http1::Persistence::keep_alive;
    if (next_ != Next::another_request) persistence = http1::Persistence::close;
  }
  write_head(head, persistence);
  flush();
}

void Http1Stream::write_head(const http::ResponseHead& head, http1::Persistence persistence) {
  Chain& output = connection_.socket().output();
  const size_t already_sent = half_close_probe_.begin_head(!head.is_interim());
  if (already_sent == 0) return http1::write_response_head(output, head, delimiter_, persistence);
  Chain rest;
  http1::write_response_head(rest, head, delimiter_, persistence);
  rest.drop_front(already_sent);
  while (!rest.empty()) output.append(rest.take_front(rest.size()));
}

void Http1Stream::open_tunnel() {
  tunnel_ = true;
  next_ = Next::close;
  delimiter_ = Delimiter::close;
}

http::BodyRead Http1Stream::read_tunnel(size_t most) {
  if (!std::exchange(past_body_, true)) decoder_.begin(Delimiter::close, {.has_body = true}, 0);
  return read_body(most);
}

void Http1Stream::choose_framing(const http::ResponseHead& head) {
  if (head.framing.has_body && !head.framing.content_length) {
    delimiter_ = exchange_.head().version == http::Version::http10 ? Delimiter::close : Delimiter::chunks;
  }
  const bool must_close = head.ends_connection || delimiter_ == Delimiter::close ||
                          connection_.context().is_draining(connection_.client_info());
  // curl stops sending its body if the response says that the connection will close.
  if ((!decoder_.ended() && !keeps_body_) || (must_close && next_ == Next::another_request))
    next_ = Next::linger;
}

size_t Http1Stream::credit(size_t wanted) {
  io::Socket& socket = connection_.socket();
  const bool is_assured = socket.output().size() + wanted <= io::Socket::kAssumedRoom &&
                          connection_.context().spools.memory().is_plentiful();
  return is_assured ? wanted : socket.send_room(wanted);
}

void Http1Stream::send_data(Slice bytes) {
  io::Socket& socket = connection_.socket();
  http1::write_data(socket.output(), std::move(bytes), delimiter_);
  // The last chunk often follows at once, and can then share this one's system call and packet.
  const bool may_wait = delimiter_ == Delimiter::chunks && socket.output().size() < kLargestHeldForLastChunk;
  may_wait ? socket.flush_soon() : socket.flush();
  wait_on(download_monitor_);
}

io::Socket* Http1Stream::splice_target() {
  return delimiter_ == Delimiter::chunks ? nullptr : &connection_.socket();
}

void Http1Stream::send_end(const http::Fields& trailers) {
  response_over_ = true;
  // A client that is still sending may be waiting for the FIN that ends a tunnel or a close-delimited
  // response.
  if (tunnel_ || (keeps_body_ && !decoder_.ended() && delimiter_ == Delimiter::close))
    connection_.socket().end_output();
  http1::write_end(connection_.socket().output(), trailers, delimiter_);
  // Under TLS, ending a tunnel queues a close_notify record, which must be flushed.
  tunnel_ || !connection_.socket().output().empty() ? flush() : loop_.defer(advance_);
}

// A client can detect a truncated body that has a length or chunks. A close-delimited body would look
// complete, so it needs a reset.
void Http1Stream::abort(const Fault& /*fault*/) {
  response_over_ = true;
  keeps_body_ = false;
  next_ = delimiter_ == Delimiter::close || is_overdue() ? Next::reset : Next::linger;
  if (is_overdue()) download_monitor_.stop_waiting(loop_.unpaused_now());
  half_close_probe_.begin_head(/*is_final=*/true);
  loop_.defer(advance_);
}

void Http1Stream::flush() {
  connection_.socket().flush();
  wait_on(download_monitor_);
}

void Http1Stream::on_drained() {
  download_monitor_.stop_waiting(loop_.unpaused_now());
  download_monitor_.note_progress(connection_.socket().bytes_sent(), limits_);
  if (response_over_) return advance();
  exchange_.on_credit();
}

// Does the work that calls from the exchange had to defer, because those must not re-enter the exchange.
void Http1Stream::advance() {
  if (body_fault_ != nullptr) exchange_.fail(*std::exchange(body_fault_, nullptr));
  const bool has_more_input = tunnel_ ? !(past_body_ && decoder_.ended()) : keeps_body_ && !decoder_.ended();
  if (!response_over_ || (has_more_input && next_ != Next::reset) || download_monitor_.waiting()) return;
  // A pipelining client does not wait for the half-close probe. If it has gone, a later response shows that.
  const bool needs_confirmation = next_ != Next::reset && !tunnel_ && connection_.input().empty();
  if (needs_confirmation && !half_close_probe_.is_resolved()) return;
  is_over_ = true;
  connection_.on_stream_over(next_);
}

void Http1Stream::wait_on(TransferMonitor& monitor) {
  monitor.start_waiting(loop_.unpaused_now());
  if (!rate_check_.armed()) loop_.arm(rate_check_, limits_.check_interval());
}

void Http1Stream::check_rates() {
  if (download_monitor_.waiting()) {
    const TransferMonitor::Verdict verdict = download_monitor_.check_download(
        loop_.unpaused_now(), connection_.socket().bytes_delivered(), limits_);
    if (const Fault* fault = download_fault(verdict)) {
      exchange_.fail(*fault);
      return connection_.on_stream_over(Next::reset);
    }
    wait_on(download_monitor_);
    if (is_overdue()) {
      exchange_.on_overdue();
      connection_.context().connections.mark_overdue(connection_);
    }
  }
  if (upload_monitor_.waiting()) {
    const TransferMonitor::Verdict verdict =
        upload_monitor_.check_upload(loop_.unpaused_now(), body_bytes_, limits_);
    if (verdict == TransferMonitor::Verdict::ok) return wait_on(upload_monitor_);
    upload_monitor_.stop_waiting(loop_.unpaused_now());
    exchange_.fail(*upload_fault(verdict));
  }
}

}  // namespace proxyd::frontend
