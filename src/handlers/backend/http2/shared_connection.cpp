#include "handlers/backend/http2/shared_connection.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/server_socket.h"
#include "services/tls/client.h"

namespace proxyd::backend {
namespace {

using http::Fault;
using http::FaultKind;

constexpr std::string_view kProtocolSetting = "backends.NAME.protocol";
constexpr Fault kNoAlpn{FaultKind::backend_tls, "the server did not choose HTTP/2 in the TLS handshake",
                        kProtocolSetting};
constexpr Fault kNotHttp2{FaultKind::bad_response, "the server does not speak HTTP/2", kProtocolSetting};
constexpr Fault kNoGreeting{FaultKind::backend_closed,
                            "the server closed the connection without starting HTTP/2", kProtocolSetting};
constexpr Fault kGreetingTimeout{FaultKind::connect_timeout,
                                 "the server did not start HTTP/2 and allow a stream in time",
                                 kProtocolSetting};
constexpr Fault kLeftAtOnce{FaultKind::backend_closed, "the server sent GOAWAY before the first request"};
constexpr Fault kBrokeProtocol{FaultKind::bad_response, "the server broke the HTTP/2 protocol"};
constexpr Fault kPingTimeout{FaultKind::response_timeout, "the server has stopped answering, even to a PING",
                             "backends.NAME.response_timeout"};
constexpr Fault kNotReading{FaultKind::backend_stopped_reading,
                            "the server has stopped reading the connection"};

constexpr Duration kShortestGoodbye = std::chrono::milliseconds(50);
constexpr Duration kLongestGoodbye = std::chrono::seconds(5);
constexpr size_t kReceiveSize = 64 * kKiB;
// Heads and acknowledgements are not flow-controlled. This is room for a large head on every stream.
constexpr size_t kMostUnsent = 8 * kMiB;

}  // namespace

void SharedConnection::connect(const os::SocketAddress& address, tls::Client* tls, Duration timeout) {
  is_unix_ = address.is_unix();
  socket_ = connect_to(loop_, address, tls, *this);
  loop_.arm(timer_, timeout);
}

void SharedConnection::close() {
  if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
  ListNode<SharedConnection>::unlink();
  timer_.cancel();
  liveness_check_.cancel();
  process_.cancel();
  socket_.reset();
  loop_.dispose(this);
}

bool SharedConnection::has_room() const {
  if (user_count_ >= limit_ || phase_ > Phase::open || is_private_ || cannot_send_ ||
      !session_.takes_streams())
    return false;
  return !liveness_.is_in_doubt(loop_.now());
}

bool SharedConnection::may_share(Sharing sharing) const {
  return sharing == Sharing::always ||
         (sharing == Sharing::if_limit_is_known && session_.states_head_limit());
}

// Some servers open the connection's window only as a handler reads, so one unread upload can keep it shut.
bool SharedConnection::suits(const StreamUser::Wishes& wishes) const {
  if (!has_room() || !may_share(wishes.sharing)) return false;
  return !(wishes.avoids_idle && is_idle()) && (!wishes.has_body || session_.has_send_window());
}

void SharedConnection::attach(StreamUser& user) {
  users_.push_back(user);
  ++user_count_;
  user.connection_ = this;
  const StreamUser::Wishes& wishes = user.wishes();
  keepalive_ = wishes.keepalive;
  is_private_ = !may_share(wishes.sharing);
  user.has_stream_ = is_open();
  if (!is_open()) return;
  timer_.cancel();
  user.on_stream_granted();
}

void SharedConnection::detach(StreamUser& user) {
  user.ListNode<AttachedTag>::unlink();
  user.ListNode<ChangedTag>::unlink();
  user.ListNode<BlockedTag>::unlink();
  user.connection_ = nullptr;
  --user_count_;
  if (is_open()) send_soon();
}

void SharedConnection::note_request() {
  liveness_.note_request(loop_.now());
  if (!liveness_check_.armed()) loop_.arm(liveness_check_, Liveness::kInterval);
  send_soon();
}

// A busy server may answer nothing for as long as any of its requests may take.
void SharedConnection::check_liveness() {
  if (!is_open() || user_count_ == 0) return;
  Duration patience{};
  for (const StreamUser& user : users_)
    patience = std::max({patience, user.wishes().response_timeout, user.wishes().connect_timeout});
  const Liveness::Verdict verdict = liveness_.check(loop_.now(), patience);
  if (verdict == Liveness::Verdict::dead) return fail(kPingTimeout);
  loop_.arm(liveness_check_, Liveness::kInterval);
  if (verdict == Liveness::Verdict::fine) return;
  session_.ping();
  send_soon();
}

void SharedConnection::note_change(StreamUser& user) {
  if (!user.ListNode<ChangedTag>::linked()) changed_.push_back(user);
}

size_t SharedConnection::send_room(size_t wanted) {
  const size_t queued = session_.queued();
  if (cannot_send_) return 0;
  if (socket_->output().empty() && queued + wanted <= io::Socket::kAssumedRoom) return wanted;
  return std::min(wanted, subtract_or_zero(socket_->send_room(std::min(queued + wanted, kBulkSize)), queued));
}

void SharedConnection::await_send_room(StreamUser& user) {
  if (!user.ListNode<BlockedTag>::linked()) blocked_.push_back(user);
}

void SharedConnection::on_connected(int error) {
  if (error != 0) return fail(connect_fault_of(*socket_, error));
  if (const tls::Socket* secure = tls::Socket::of(*socket_); secure != nullptr && !tls::chose_http2(*secure))
    return fail(kNoAlpn);
  phase_ = Phase::greeting;
  write();
  socket_->receive(kSmallSize);
}

void SharedConnection::on_received(Slice bytes) {
  if (phase_ == Phase::lost) return socket_->receive(kSmallSize);
  liveness_.note_input(loop_.now());
  session_.receive(bytes);
  if (session_.take_response_frame()) liveness_.note_response();
  const size_t size = bytes.size();
  bytes = {};
  process();
  if (phase_ < Phase::lost) socket_->receive(size >= kReceiveSize ? kBulkSize : kReceiveSize);
}

void SharedConnection::on_receive_failed(int error) {
  if (const std::string_view reason = session_.goaway_error(); !reason.empty())
    return fail(
        {FaultKind::backend_closed, intern_cause("the server ended the connection with GOAWAY", reason)});
  fail(tls_fault_of(*socket_).value_or(
      (session_.greeted() ? faults::kClosed : kNoGreeting).with_errno(error)));
}

void SharedConnection::on_drained() {
  has_drained_ = true;
  process();
}

// Responses and a GOAWAY may still be unread, so the receiving side decides.
void SharedConnection::on_send_failed(int /*error*/) { cannot_send_ = true; }

// This writes first, because the session finds some responses malformed only as it resets their streams.
void SharedConnection::process() {
  write();
  if (phase_ == Phase::greeting && session_.greeted() && !session_.is_broken()) open();
  if (is_open()) limit_ = std::min(session_.stream_limit(), kMostStreams);
  const bool has_drained = std::exchange(has_drained_, false);
  if (session_.take_window_update() || has_drained) offer_send_room();
  do {
    report_changes();
    if (phase_ >= Phase::lost) return;
    write();
  } while (!changed_.empty());
  process_.cancel();
  if (session_.is_broken()) return fail(is_open() ? kBrokeProtocol : kNotHttp2);
  if (socket_->output().size() > kMostUnsent) return fail(kNotReading);
  if (is_idle() && !(has_room() && timer_.armed()))
    loop_.arm(timer_, has_room() ? keepalive_ : Duration::zero());
}

void SharedConnection::write() {
  const size_t before = socket_->output().size();
  if (before == 0 && !requests_end_) requests_end_ = socket_->bytes_sent();
  session_.produce(socket_->output(), socket_->bytes_sent());
  if (session_.take_request_frame()) requests_end_.reset();
  if (cannot_send_) socket_->output().clear();
  if (socket_->output().size() > before) socket_->flush();
}

// A server that allows no stream yet is waited for, until `connect_timeout`.
void SharedConnection::open() {
  if (!session_.takes_streams()) return fail(kLeftAtOnce);
  if (session_.stream_limit() == 0) return;
  phase_ = Phase::open;
  timer_.cancel();
  limit_ = std::min(session_.stream_limit(), kMostStreams);
  owner_.note_stream_limit(limit_);
  while (is_open() && user_count_ > limit_) {
    StreamUser& newest = *users_.back();
    detach(newest);
    owner_.place(newest);
  }
  // A user that gets its stream goes to the back, and so does one that attaches meanwhile.
  while (!users_.empty() && !users_.front()->has_stream_) {
    StreamUser& oldest = *users_.front();
    detach(oldest);
    attach(oldest);
  }
}

void SharedConnection::report_changes() {
  while (StreamUser* user = changed_.pop_front()) user->on_stream_changed();
}

// A user that is still blocked goes behind those that found no room at all.
void SharedConnection::offer_send_room() {
  List<StreamUser, BlockedTag> round;
  round.take_all(blocked_);
  while (is_open() && !round.empty() && session_.has_send_window() && send_room(1) > 0)
    round.pop_front()->on_send_room();
  round.take_all(blocked_);
  blocked_.take_all(round);
}

void SharedConnection::on_timeout() {
  if (phase_ == Phase::connecting) return fail(faults::kConnectTimeout);
  if (phase_ == Phase::greeting) return fail(kGreetingTimeout);
  if (phase_ == Phase::open) return say_goodbye();
  socket_->reset_on_close();
  close();
}

// The side that closes first holds a port for a minute, and a client can cause a connection for each request.
// So the server is left to close, and is reset if it does not. A connection that has only expired gets a FIN,
// and so does one on which the end of an upload is still on its way.
void SharedConnection::say_goodbye() {
  write();
  const bool owes_upload =
      has_accepted_upload_ && (!requests_end_ || socket_->bytes_delivered() < *requests_end_);
  const bool has_expired = has_room() && keepalive_ > Duration::zero();
  phase_ = Phase::lost;
  process_.cancel();
  session_.say_goodbye();
  write();
  const bool is_hurried = !owes_upload && !has_expired;
  if (!is_hurried) socket_->end_output();
  loop_.arm(timer_, is_hurried ? kShortestGoodbye : kLongestGoodbye);
}

void SharedConnection::fail(const Fault& fault) {
  if (phase_ == Phase::closed) return;
  const bool was_open = std::exchange(phase_, Phase::lost) == Phase::open;
  for (bool is_shared = false; !users_.empty(); is_shared = was_open)
    users_.front()->on_connection_lost(fault, is_shared);
  close();
}

}  // namespace proxyd::backend
