#include "handlers/backend/call.h"

#include <algorithm>

#include "handlers/backend/client_hash.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/http1/round_trip.h"
#include "handlers/backend/http1/threaded_round_trip.h"
#include "handlers/backend/http1/tunnel.h"

namespace proxyd::backend {
namespace {

using State = balance::SlotHandle::State;

constexpr Duration kShortestPause = std::chrono::milliseconds(10);
constexpr Duration kLongestPause = std::chrono::milliseconds(100);

RoundTripLimits limits_of(const config::Backend& settings, Duration response_timeout) {
  return {.connect_timeout = settings.connect_timeout,
          .response_timeout = response_timeout,
          .stream_timeout = settings.stream_timeout,
          .thread_timeout = settings.queue.timeout,
          .max_header = settings.max_header,
          .keep_alive = settings.keepalive > Duration::zero()};
}

const http::Fault& refusal_for(State state) {
  switch (state) {
    case State::waiting: return faults::kQueueTimeout;
    case State::resolving: return faults::kResolveTimeout;
    case State::queue_full: return faults::kQueueFull;
    case State::pushed_out: return faults::kEvicted;
    case State::unresolved: return faults::kUnresolved;
    default: return faults::kNoServer;
  }
}

}  // namespace

void CallContext::drop_detached_calls() {
  while (!detached_calls.empty()) detached_calls.front()->finish();
}

Call::Call(CallContext& context, http::Stream& stream, const Order& order)
    : context_(context),
      loop_(context.loop),
      stream_(&stream),
      order_(order),
      pool_(order.trace.pool),
      limits_(limits_of(order.settings, order.response_timeout)),
      other_successes_(order.other_successes.begin(), order.other_successes.end()),
      keepalive_(order.settings.keepalive),
      dispatch_(order.settings.dispatch),
      has_slots_(order.settings.slots != kUnlimited),
      retries_left_(order.settings.retries),
      slot_request_{.priority = order.priority,
                    .fair_key = fair_key_of(order.client_hash),
                    .client_hash = order.client_hash} {}

void Call::start() {
  pool_->retry_budget().count_request(loop_.now());
  if (order_.private_connections != nullptr && !order_.private_connections->empty()) follow_login();
  limits_.is_private = follows_login_ || authenticates_connection(order_.request);
  if (limits_.is_private) limits_.keep_alive = order_.private_connections != nullptr;
  seek_slot();
}

void Call::follow_login() {
  const std::shared_ptr<Server> server = order_.private_connections->find_server(*pool_, order_.client);
  if (!server) return;
  follows_login_ = true;
  slot_request_.avoid.set().reset(server->id.index);
}

// That server is out of service or has failed, so the client will have to log in to another.
void Call::give_up_login() {
  follows_login_ = false;
  slot_request_.avoid.reset();
  if (last_failure_) avoid_server();
  release_slot();
  seek_slot();
}

http::BodyRead Call::read_body(size_t most) {
  if (stream_ != nullptr) {
    http::BodyRead read = stream_->read_body(most);
    awaits_body_ = read.kind == http::BodyRead::Kind::wait;
    note_streaming(awaits_body_ || answer_began_);
    return read;
  }
  http::BodyRead read = released_body_->read(most);
  if (released_body_->has_failed()) on_upload_failed(faults::kBodyUnreadable);
  return read;
}

void Call::on_half_closed() {
  // A waiter's client is asked whether it has gone, but at a server that takes too long. A client that only
  // closes its own half does so at once, so a FIN that comes after the wait means that it has given up.
  if (!std::exchange(half_closed_, true) && slot_.state() == State::granted) note_departure();
  if (attempt_) attempt_->on_half_closed();
}

void Call::note_departure() {
  if (!answer_began_) slot_.note_departure(loop_.now());
}

void Call::note_streaming(bool is_streaming) {
  const bool may_give_way = has_slots_ && is_streaming && stream_ != nullptr &&
                            slot_.state() == State::granted && !order_.is_exempt;
  may_give_way ? pool_->reclaimer().add(*this) : StreamingRequest::unlink();
}

bool Call::is_covered_by(const balance::SlotClaim& claim) const {
  // A server that has answered with success gets all of the body that proxyd has.
  if (!attempt_ || (attempt_->owes_body() && !awaits_body_)) return false;
  return claim.key == slot_request_.fair_key && stage_began_ <= claim.held_since &&
         claim.servers[slot_.server().index];
}

void Call::reclaim_slot() { on_failed({faults::kSlotReclaimed}); }

bool Call::holds_up_others() const {
  if (attempt_ && attempt_->holds_up_others()) return true;
  return has_slots_ && slot_.state() == State::granted && pool_->board().figures(loop_.now()).waiting > 0;
}

void Call::on_body_ready() {
  if (attempt_) attempt_->on_body_ready();
}

void Call::on_credit() {
  if (attempt_) attempt_->on_credit();
}

bool Call::is_queued() const {
  return attempt_ ? attempt_->is_queued() : pausing_ || awaits_backlog_ || slot_.state() == State::waiting;
}

void Call::cancel() {
  note_departure();
  note_streaming(false);
  if (attempt_ && attempt_->owes_body())
    released_body_ = stream_->release_body(Callback::to<&Call::on_body_ready>(this));
  if (!released_body_ && !(has_slots_ && keeps_server_busy())) return finish();
  order_.trace.at_backend += loop_.now() - stage_began_;
  if (order_.permit != nullptr) permit_ = std::move(*order_.permit);
  stream_ = nullptr;
  context_.detached_calls.push_back(*this);
  on_half_closed();
  if (!released_body_) return;
  ++context_.detached_uploads;
  // The attempt may be waiting for the stream, and may be on the stack.
  loop_.arm(wait_, {});
}

void Call::finish() {
  attempt_.reset();
  wait_.cancel();
  release_slot();
  stream_ = nullptr;
  permit_ = {};
  if (released_body_) --context_.detached_uploads;
  if (ListNode<Call>::linked()) context_.on_detached_call_ended();
  ListNode<Call>::unlink();
  loop_.dispose(this);
}

void Call::seek_slot() {
  stage_began_ = loop_.now();
  pool_->request(slot_, slot_request_);
  on_slot_change();
}

void Call::on_slot_change() {
  const State state = slot_.state();
  if (state == State::waiting) return wait_until(stage_began_ + order_.settings.queue.timeout);
  if (state == State::resolving) return loop_.arm_at(wait_, stage_began_ + limits_.connect_timeout);
  wait_.cancel();
  if (state == State::no_server && follows_login_) return give_up_login();
  if (state == State::no_server && slot_request_.avoid.any()) return start_over();
  if (state != State::granted) return give_up(refusal_for(state));
  order_.trace.queued += loop_.now() - std::exchange(stage_began_, loop_.now());
  order_.trace.server = server_ = pool_->server(slot_.server());
  if (pausing_)
    return wait_until(loop_.now() +
                      std::clamp((loop_.now() - *refused_since_) / 4, kShortestPause, kLongestPause));
  // A stale connection would cost a retry its last chance.
  attempt(last_failure_ ? nullptr : take_connection());
}

void Call::wait_until(Instant deadline) {
  loop_.arm_at(wait_, deadline);
  stream_->on_queued();
}

void Call::on_wait_over() {
  if (released_body_) {
    on_credit();
    return on_body_ready();
  }
  const State state = slot_.state();
  if (state == State::granted) {
    server_ = pool_->server(slot_.server());  // a reload may have changed how it is reached
    return attempt(take_connection());
  }
  // A wait for a name may have turned into one for a slot.
  if (state == State::waiting && loop_.now() < stage_began_ + order_.settings.queue.timeout)
    return on_slot_change();
  if (state == State::waiting) slot_.note_timeout(loop_.now());
  give_up(refusal_for(state));
}

// A private connection stays with this loop. So does a tunnel, whose connection could not move here in the
// middle of a TLS record or a body.
bool Call::uses_threads() const {
  if (dispatch_ != config::Dispatch::threads || limits_.is_private) return false;
  return order_.request.upgrade_offer().empty() || (!server_->tls && !order_.request.framing.has_body);
}

io::SocketPtr Call::take_connection() {
  if (!limits_.is_private)
    return server_->idle.take(uses_threads() ? ConnectionPool::Watch::no : ConnectionPool::Watch::yes);
  PrivateConnections* const kept = order_.private_connections;
  return kept != nullptr ? kept->take(*server_, order_.client) : nullptr;
}

void Call::keep_connection(io::SocketPtr connection) {
  if (limits_.is_private)
    return order_.private_connections->put(loop_, server_, order_.client, std::move(connection));
  const auto watch =
      dispatch_ == config::Dispatch::loop ? ConnectionPool::Watch::yes : ConnectionPool::Watch::no;
  server_->idle.put(std::move(connection), keepalive_, watch);
}

void Call::attempt(io::SocketPtr connection) {
  if (server_->needs_tls && !server_->tls) return await_tls_settings();
  const RoundTripPlan plan{order_.request, server_->address,   server_->authority,
                           limits_,        server_->tls.get(), other_successes_};
  pausing_ = awaits_backlog_ = false;
  if (uses_threads()) {
    attempt_.reset(new ThreadedRoundTrip(loop_, context_.threads, *this, *this, plan, std::move(connection),
                                         {context_.thread_users, order_.client_hash, order_.is_exempt}));
  } else {
    attempt_.reset(new RoundTrip(loop_, *this, *this, plan, std::move(connection)));
  }
  attempt_->start();
  if (attempt_ && half_closed_) attempt_->on_half_closed();
  if (attempt_ && attempt_->is_queued()) stream_->on_queued();
}

// Another worker has put a reload's servers on the board, and this one is about to hear of that reload.
void Call::await_tls_settings() {
  if (loop_.now() >= stage_began_ + limits_.connect_timeout) return give_up(faults::kTlsNotConfigured);
  loop_.arm(wait_, kShortestPause);
}

void Call::send_head(http::ResponseHead& head) {
  if (!head.is_interim()) {
    server_->last_answer = loop_.now();
    pool_->board().report_success(server_->id, stage_began_, loop_.now());
    answer_began_ = true;
    note_streaming(true);
    if (std::exchange(spent_budget_, false)) pool_->retry_budget().note_answered(slot_request_.fair_key);
    if (stream_ == nullptr) return finish();
  }
  if (stream_ != nullptr) stream_->send_head(head);
}

void Call::send_data(Slice bytes) {
  if (stream_ != nullptr) return stream_->send_data(std::move(bytes));
  if (attempt_->owes_body()) return;
  if (!delivered_at_) delivered_at_ = loop_.now();
  if (loop_.now() >= *delivered_at_ + kLeastTimeToRead) finish();
}

void Call::on_answered_early(const http::Fields& trailers) {
  if (order_.ends_after_body) return;
  response_ended_ = true;
  if (stream_ != nullptr) stream_->send_end(trailers);
}

void Call::on_answered(io::SocketPtr reusable, const http::Fields& trailers) {
  pool_->board().note_whole_response(server_->id, loop_.now());
  if (stream_ == nullptr) return finish();
  if (reusable) keep_connection(std::move(reusable));
  attempt_.reset();
  release_slot();
  stream_->ignore_body();
  if (!response_ended_ && stream_ != nullptr) stream_->send_end(trailers);
}

// The client has its answer, so only the operator can be told.
void Call::on_upload_failed(const http::Fault& fault) {
  if (context_.unfinished_uploads.admits(telemetry::Level::error, loop_.now())) {
    context_.unfinished_uploads.log(telemetry::Level::error,
                                    concat("backend ", pool_->name(), ": server ", server_->name,
                                           " has only part of a request: ", fault.cause));
  }
  response_ended_ = true;
  on_answered(nullptr, http::no_fields());
}

void Call::on_upgraded(io::SocketPtr socket, Slice early) {
  release_slot();
  attempt_.reset(new Tunnel(loop_, *stream_, std::move(socket), std::move(early), attempt_->unfinished_body(),
                            limits_.stream_timeout));
  attempt_->start();
}

void Call::give_up(const http::Fault& fault) {
  release_slot();
  stream_->abort(fault);
}

void Call::release_slot() {
  note_streaming(false);
  const State state = slot_.state();
  if (state == State::empty) return;
  if (stream_ != nullptr)
    (state == State::granted ? order_.trace.at_backend : order_.trace.queued) += loop_.now() - stage_began_;
  slot_.release(loop_.now());
}

}  // namespace proxyd::backend
