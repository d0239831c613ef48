#include "frontend/http2_stream.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "frontend/http2_connection.h"

namespace proxyd::frontend {
namespace {

using http2::ErrorCode;

constexpr http::Fault kMalformed{http::FaultKind::bad_request, "the HTTP/2 request is malformed"};

// How long a client has to end its request after an early response, before it gets RST_STREAM. Some clients
// treat a reset that arrives with the response as a failure.
constexpr Duration kTimeToEndRequest = std::chrono::milliseconds(250);
constexpr uint64_t kLargeBody = 32 * kKiB;
constexpr size_t kLargePiece = 128 * kKiB;

}  // namespace

Http2Stream::Http2Stream(Http2Connection& connection, bool is_extra)
    : connection_(connection),
      loop_(connection.context().loop),
      session_(connection.session()),
      exchange_(connection.context(), *this, connection.client_info(), loop_.now()),
      wire_(exchange_.head(), connection.context().clients().max_header.bytes,
            Callback::to<&Http2Stream::on_change>(this)),
      is_extra_(is_extra),
      limits_(TransferMonitor::Limits::of(connection.context().clients())) {}

void Http2Stream::on_change() { connection_.note_change(*this); }

bool Http2Stream::process_changes() {
  if (wire_.malformed()) drop(kMalformed);
  if (!wire_.response_sent() || (keeps_body_ && !wire_.closed())) {
    wire_.closed() ? on_reset() : advance_request();
    return !wire_.closed();
  }
  // A head with no body ends the stream, but the exchange may not have called send_end() yet.
  if (phase_ == Phase::responding) return true;
  if (wire_.closed() || phase_ == Phase::finished) return !wire_.closed();
  finish_exchange();
  session_.ignore_body(wire_);
  loop_.arm(timer_, kTimeToEndRequest);
  return true;
}

void Http2Stream::advance_request() {
  if (phase_ == Phase::aborted || !check_memory() || !wire_.request().has_head()) return;
  const bool is_new = phase_ == Phase::reading_head;
  if (is_new) {
    phase_ = Phase::awaiting;
    connection_.note_request();
  }
  if (const http::Fault* fault = wire_.request().fault()) {
    if (!std::exchange(reported_fault_, true)) exchange_.fail(*fault);
  } else if (is_new) {
    exchange_.start();
    // Behind a trusted proxy, the real client is known only now, so move the claims to it.
    if (exchange_.request().client.address != connection_.client_info().peer) check_memory();
  } else if (awaits_body_ && (wire_.unread() > 0 || wire_.request_ended())) {
    awaits_body_ = false;
    upload_monitor_.stop_waiting(loop_.unpaused_now());
    exchange_.on_body_ready();
  }
}

// A stream over budget is reset, because an error response would hold its memory until the client read it.
bool Http2Stream::check_memory() {
  const http::Fault* fault = claim_budgets();
  if (fault != nullptr) reset(*fault, refusal_code());
  return fault == nullptr;
}

const http::Fault* Http2Stream::claim_budgets() {
  const size_t excess =
      subtract_or_zero(exchange_.head().fields.arena().overflow_size(), RequestMemory::kFreeForRequest);
  if (!is_extra_ && excess == 0) return nullptr;
  RequestMemory& memory = connection_.context().request_memory;
  const ClientKey client = exchange_.request().client_key();
  if (is_extra_ && !memory.streams.resize(stream_claim_, client, 1)) return &kNoRoomForStream;
  return memory.heads.resize(large_head_, client, excess) ? nullptr : &kNoRoomForHead;
}

// REFUSED_STREAM lets the client retry, so it is used only for a request that has not started.
ErrorCode Http2Stream::refusal_code() const {
  return phase_ == Phase::reading_head ? ErrorCode::refused_stream : ErrorCode::internal;
}

Evictable::Progress Http2Stream::progress() const {
  if (phase_ >= Phase::aborted || connection_.sender().is_lagging()) return Progress::lagging;
  if (phase_ == Phase::reading_head && loop_.now() < opened_ + ConnectionSet::kTimeToSendRequest)
    return Progress::unfinished_head;
  return is_lagging() ? Progress::lagging : Progress::normal;
}

void Http2Stream::evict(const http::Fault& fault) {
  stream_claim_.release();
  large_head_.release();
  if (phase_ != Phase::aborted) reset(fault, phase_ == Phase::finished ? ErrorCode::none : refusal_code());
}

void Http2Stream::on_reset() {
  if (phase_ == Phase::responding && !ListNode<CreditTag>::linked()) exchange_.on_client_cancelled();
}

void Http2Stream::drop(const http::Fault& fault) {
  if (phase_ == Phase::aborted || phase_ == Phase::finished) return;
  phase_ = Phase::aborted;
  keeps_body_ = false;
  wire_.request().write_line();
  exchange_.fail(fault);
}

void Http2Stream::reset(const http::Fault& fault, ErrorCode code) {
  drop(fault);
  session_.reset(wire_, code);
  connection_.send_soon();
}

void Http2Stream::finish_exchange() {
  if (std::exchange(phase_, Phase::finished) == Phase::finished) return;
  upload_monitor_.stop_waiting(loop_.unpaused_now());
  download_monitor_.stop_waiting(loop_.unpaused_now());
  ListNode<CreditTag>::unlink();
  wire_.request().write_line();
  exchange_.finish();
}

void Http2Stream::finish() {
  finish_exchange();
  if (wire_.closed() && wire_.unread() > 0) session_.ignore_body(wire_);
  timer_.cancel();
  ListNode<OpenTag>::unlink();
  ListNode<ChangedTag>::unlink();
  stream_claim_.release();
  large_head_.release();
}

http::BodyRead Http2Stream::read_body(size_t most) {
  if (Slice bytes = session_.read_body(wire_, most); !bytes.empty()) {
    upload_monitor_.note_progress(wire_.bytes_received(), limits_);
    connection_.send_soon();
    return {http::BodyRead::Kind::data, std::move(bytes)};
  }
  if (wire_.malformed() || wire_.request().fault() != nullptr) return {http::BodyRead::Kind::wait};
  if (wire_.request_ended()) return {http::BodyRead::Kind::end};
  if (!wire_.closed() && phase_ != Phase::finished) await_body();
  return {http::BodyRead::Kind::wait};
}

// The exchange has read all that has arrived, so a large body can be given a wider window.
void Http2Stream::await_body() {
  awaits_body_ = true;
  if (!longest_stall_) wait_on(upload_monitor_);
  const uint64_t size = exchange_.head().framing.content_length.value_or(wire_.bytes_received());
  if (size < kLargeBody || connection_.context().spools.memory().is_tight()) return;
  session_.widen_window(wire_);
  connection_.send_soon();
}

bool Http2Stream::body_holds_up_others() const {
  return wire_.unread() > 0 && connection_.context().spools.memory().is_nearly_gone();
}

void Http2Stream::hold_back_body(bool held) {
  session_.hold_back(wire_, held);
  if (!held) connection_.send_soon();
}

void Http2Stream::offer_body() {
  const bool is_live = phase_ == Phase::awaiting || phase_ == Phase::responding || keeps_body_;
  if (is_live && body_holds_up_others()) exchange_.on_body_ready();
}

void Http2Stream::ignore_body() {
  if (std::exchange(keeps_body_, false) && wire_.response_sent()) on_change();
  awaits_body_ = false;
  upload_monitor_.stop_waiting(loop_.unpaused_now());
  session_.ignore_body(wire_);
  connection_.send_soon();
}

void Http2Stream::relax_deadlines(Duration longest_stall) {
  longest_stall_ = longest_stall;
  connection_.note_grpc_call();
}

os::IpAddress Http2Stream::local_address() const { return connection_.socket().local_address(); }

bool Http2Stream::reads_in_bulk() const { return connection_.sender().has_proven_reader(); }

void Http2Stream::send_head(http::ResponseHead& head) {
  if (phase_ != Phase::awaiting) return;
  if (!head.is_interim()) phase_ = Phase::responding;
  // Once it has as many bytes as were promised, curl 7.88 reads no more window updates, and its upload
  // stalls.
  if (keeps_body_ && !wire_.request_ended() && head.framing.has_body) head.framing.content_length.reset();
  session_.send_head(wire_, head);
  connection_.send_soon();
}

size_t Http2Stream::credit(size_t wanted) {
  if (phase_ >= Phase::aborted) return 0;
  return wire_.response_sent() ? wanted : connection_.sender().credit(*this, wanted);
}

void Http2Stream::send_data(Slice bytes) {
  if (phase_ != Phase::responding) return;
  // A large piece is encrypted and sent while it is still in the CPU's cache. Smaller ones are gathered, so
  // that they share records and packets.
  const bool is_large = bytes.size() >= kLargePiece;
  if (session_.queued() >= kBulkSize) connection_.sender().write();
  connection_.sender().note_data(*this, bytes.size());
  session_.send_data(wire_, std::move(bytes));
  if (is_large) connection_.sender().write();
  connection_.send_soon();
}

void Http2Stream::send_end(const http::Fields& trailers) {
  if (phase_ != Phase::responding) return;
  phase_ = Phase::ending;
  session_.send_end(wire_, trailers);
  // Even END_STREAM waits for an open window.
  connection_.sender().await_window(*this);
  wire_.response_sent() ? on_change() : connection_.send_soon();
}

void Http2Stream::abort(const http::Fault& fault) {
  if (phase_ >= Phase::aborted) return;
  phase_ = Phase::aborted;
  keeps_body_ = false;
  session_.reset(wire_, fault.is_clients() ? ErrorCode::cancel : ErrorCode::internal);
  on_change();
}

void Http2Stream::on_credit() {
  if (phase_ == Phase::responding) exchange_.on_credit();
}

bool Http2Stream::check_window() {
  if (session_.send_window(wire_) > 0) {
    download_monitor_.stop_waiting(loop_.unpaused_now());
    download_monitor_.note_progress(wire_.bytes_sent(), limits_);
    return true;
  }
  const bool has_more = phase_ == Phase::responding || phase_ == Phase::ending;
  if (has_more && connection_.sender().is_drained()) wait_on(download_monitor_);
  return false;
}

bool Http2Stream::is_lagging() const {
  return phase_ == Phase::reading_head || upload_monitor_.is_lagging(loop_.unpaused_now()) ||
         download_monitor_.is_lagging(loop_.unpaused_now());
}

bool Http2Stream::is_overdue() const {
  const bool has_more = (phase_ == Phase::responding || phase_ == Phase::ending) && !wire_.response_sent();
  return has_more && (download_monitor_.is_overdue() || connection_.sender().is_overdue());
}

void Http2Stream::check_overdue() {
  if (is_overdue()) exchange_.on_overdue();
}

void Http2Stream::wait_on(TransferMonitor& monitor) {
  monitor.start_waiting(loop_.unpaused_now());
  if (!timer_.armed()) loop_.arm(timer_, limits_.check_interval());
}

void Http2Stream::on_timer() {
  if (phase_ == Phase::finished) {
    session_.reset(wire_, ErrorCode::none);
    return connection_.send_soon();
  }
  if (download_monitor_.waiting()) check_download();
  if (upload_monitor_.waiting() && phase_ != Phase::aborted) check_upload();
}

void Http2Stream::check_download() {
  if (connection_.are_timeouts_suspended()) download_monitor_.discount_wait(loop_.unpaused_now());
  const http::Fault* fault =
      download_fault(download_monitor_.check_download(loop_.unpaused_now(), wire_.bytes_sent(), limits_));
  const bool is_excused = longest_stall_ && download_monitor_.stalled_for() < *longest_stall_;
  if (fault != nullptr && !is_excused) return reset(*fault, ErrorCode::cancel);
  wait_on(download_monitor_);
  check_overdue();
  if (is_overdue()) connection_.context().connections.mark_overdue(connection_);
}

// An upload is not stalled if the client is sending other bodies on the connection at the minimum rate.
void Http2Stream::check_upload() {
  const uint64_t others = session_.body_bytes_received() - wire_.bytes_received();
  const uint64_t min_progress = std::max<uint64_t>(limits_.bytes_per_check(), http2::kFrameSize);
  const bool behind_others = others - std::exchange(others_uploaded_, others) >= min_progress;
  if (behind_others || connection_.are_timeouts_suspended())
    upload_monitor_.discount_wait(loop_.unpaused_now());
  const http::Fault* fault =
      upload_fault(upload_monitor_.check_upload(loop_.unpaused_now(), wire_.bytes_received(), limits_));
  if (fault == nullptr) return wait_on(upload_monitor_);
  upload_monitor_.stop_waiting(loop_.unpaused_now());
  exchange_.fail(*fault);
}

}  // namespace proxyd::frontend
