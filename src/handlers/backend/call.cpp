#include "handlers/backend/call.h"

#include <algorithm>

#include "handlers/backend/faults.h"

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBacklogPause = 5ms;
constexpr Duration kTransportPause = 10ms;
constexpr Duration kDescriptorPause = 20ms;
constexpr Duration kLongestWaitForDescriptor = 250ms;

// An HTTP/2 server that serves one stream on each connection refuses the last of a hundred this often.
constexpr uint32_t kMostStaleFailures = 100;

balance::SlotUse::Result result_of(int status) {
  using Result = balance::SlotUse::Result;
  if (status == 429 || status > 500) return Result::other;
  return status < 400 ? Result::answered : Result::answered_with_error;
}

}  // namespace

Call::Call(CallContext& context, std::shared_ptr<Pool> pool, http::Stream& stream, const CallParams& params)
    : context_(context),
      loop_(context.loop),
      stream_(&stream),
      params_(params),
      pool_(std::move(pool)),
      has_slots_(params.settings.slots.is_on()) {
  params_.trace.backend = {pool_, &pool_->name()};
}

void Call::start() {
  retries_.begin(server_with_affinity(*pool_, params_), loop_.now());
  slot_.acquire(retries_.slot_request());
}

void Call::on_body_ready() {
  if (attempt_) attempt_->on_body_ready();
}

void Call::on_credit() {
  if (attempt_) attempt_->on_credit();
}

void Call::on_half_closed() {
  // A queued request's client is probed to see whether it has gone, but at a server that takes too long. A
  // client that only half-closes does so at once, so a FIN that comes after the wait means it has given up.
  if (!std::exchange(half_closed_, true) && slot_.is_held()) note_departure();
  if (attempt_) attempt_->on_half_closed();
}

bool Call::is_queued() const { return attempt_ ? attempt_->is_queued() : is_pausing_ || slot_.is_waiting(); }

bool Call::holds_up_others() const {
  if (attempt_ && attempt_->holds_up_others()) return true;
  return has_slots_ && slot_.is_held() && pool_->shared().stats(loop_.now()).waiting > 0;
}

void Call::cancel() {
  note_departure();
  set_streaming(false);
  std::unique_ptr<http::BodySource> body;
  if (attempt_ && attempt_->owes_body())
    body = stream_->release_body(Callback::to<&Call::on_body_ready>(this));
  const bool is_finishing = attempt_ && attempt_->is_finishing() && !is_holding();
  if (!body && !is_finishing && !(has_slots_ && keeps_server_busy())) return finish();
  slot_.detach();
  attempt_->detach();
  detached_ = std::make_unique<DetachedStream>(
      context_, *attempt_, std::move(body),
      params_.permit != nullptr ? std::move(*params_.permit) : limits::Permit(),
      Callback::to<&Call::finish>(this));
  stream_ = detached_.get();
  on_half_closed();
}

void Call::on_slot_granted() {
  use_server(pool_->server(slot_.server()));
  if (is_pausing_) return pause(retries_.restart_pause(loop_.now()));
  // A stale connection would cost a retry its last chance.
  open_attempt(retries_.is_retrying());
}

void Call::on_slot_refused(const http::Fault& fault) {
  if (fault.kind != http::FaultKind::no_server || !retries_.avoids_servers()) return give_up(fault);
  release_slot();
  const RetryPolicy::Next next = retries_.reconsider(server_.get(), loop_.now());
  if (next == RetryPolicy::Next::give_up) return give_up(retries_.last_fault());
  if (next == RetryPolicy::Next::pause_and_retry) is_pausing_ = true;
  slot_.acquire(retries_.slot_request());
}

void Call::open_attempt(bool needs_new_connection) {
  // Another worker has published a reload's servers, and this worker is about to hear of that reload.
  if (!server_->transport) {
    if (loop_.now() >= slot_.since() + params_.settings.connect_timeout)
      return give_up(faults::kTlsNotConfigured);
    return loop_.arm(delay_, kTransportPause);
  }
  is_pausing_ = false;
  const AttemptOptions options{.needs_new_connection = needs_new_connection,
                               .has_affinity = retries_.has_affinity(),
                               .was_dropped = was_dropped_};
  attempt_ = server_->transport->open(context_.transports, params_, options, *this, *this);
  attempt_->start();
  if (attempt_ && half_closed_) attempt_->on_half_closed();
  if (attempt_ && attempt_->is_queued()) stream_->on_queued();
}

void Call::pause(Duration time) {
  is_pausing_ = true;
  loop_.arm(delay_, time);
  stream_->on_queued();
}

void Call::on_delay_over() {
  server_ = pool_->server(slot_.server());  // a reload may have changed how the server is reached
  open_attempt(/*needs_new_connection=*/false);
}

http::BodyRead Call::read_body(size_t most) {
  if (is_holding()) return {http::BodyRead::Kind::wait};  // the body has been rewound for the next attempt
  const bool was_detached = detached_ != nullptr;
  http::BodyRead read = stream_->read_body(most);
  awaits_body_ = read.kind == http::BodyRead::Kind::wait;
  set_streaming(awaits_body_ || answer_began_);
  if (was_detached && detached_->body_has_failed()) on_upload_failed(faults::kBodyUnreadable);
  return read;
}

void Call::send_head(http::ResponseHead& head) {
  if (!head.is_interim()) {
    server_->last_answer = loop_.now();
    slot_.note_result(result_of(head.status));
    pool_->shared().report_success(server_->id, slot_.since(), loop_.now());
    if (!detached_) {
      params_.trace.until_head = loop_.now() - slot_.since();
      if (retries_.rejects(head.status) && hold_for_retry(head)) return;
    }
    held_.reset();
    answer_began_ = true;
    set_streaming(true);
    retries_.note_answered();
  }
  stream_->send_head(head);
}

void Call::send_data(Slice bytes) {
  if (!is_holding()) return stream_->send_data(std::move(bytes));
  if (!held_->append(bytes.view())) retry_without_answer();
}

// A pool thread's clock may be ahead of this loop's, or behind it.
void Call::on_sending_began(Instant when) {
  if (!detached_)
    params_.trace.until_connected = std::clamp(when, slot_.since(), loop_.now()) - slot_.since();
}

void Call::on_body_sent() {
  if (!detached_ && !answer_began_ && !retries_.may_repeat_once_sent()) stream_->discard_body();
}

void Call::on_answered_early(const http::Fields& trailers) {
  if (params_.ends_after_body || is_holding()) return;
  response_ended_ = true;
  stream_->send_end(trailers);
}

void Call::on_answered(const http::Fields& trailers) {
  pool_->shared().note_whole_response(server_->id, loop_.now());
  if (detached_) return finish();
  if (is_holding()) {
    held_->end(trailers);
    return try_again();
  }
  attempt_.reset();
  release_slot();
  stream_->ignore_body();
  if (!response_ended_ && stream_ != nullptr) stream_->send_end(trailers);
}

http::Stream& Call::on_upgraded() {
  release_slot();
  return *stream_;
}

void Call::on_failed(const Failure& failure) {
  if (response_ended_) return on_upload_failed(failure.fault);
  if (is_holding() && failure.fault.blame() != http::Blame::client) return retry_without_answer();
  attempt_.reset();
  if (detached_) {
    record_failure(failure);
    return finish();
  }
  if (failure.fault.system_code == EMFILE && wait_for_descriptor()) return;
  if (failure.fault.system_code == EAGAIN && server_->address.is_unix()) return wait_for_backlog();
  if (std::shared_ptr<Server> other = fallback_.fall_back(*pool_, *server_, failure)) {
    use_server(std::move(other));
    return open_attempt(/*needs_new_connection=*/true);
  }
  AddressFallback::Outcome outcome = fallback_.conclude(*pool_, *server_, failure);
  if (outcome.server) use_server(std::move(outcome.server));
  record_failure(outcome.failure);
  retry_or_give_up(outcome.failure);
}

// Returns false if the call has waited long enough.
bool Call::wait_for_descriptor() {
  const Duration waited = loop_.now() - slot_.since();
  if (waited >= params_.settings.connect_timeout) return false;
  const bool has_freed = context_.free_descriptors(params_.client_hash);
  if (!has_freed && waited >= kLongestWaitForDescriptor) return false;
  loop_.arm(delay_, has_freed ? Duration() : kDescriptorPause);
  return true;
}

// The kernel offers no way to wait for room in a Unix listener's backlog, so the call polls. While the server
// goes on answering other requests, the wait may outlast `connect_timeout`.
void Call::wait_for_backlog() {
  const Instant last_progress =
      std::clamp(server_->last_answer, slot_.since(), slot_.since() + params_.response_timeout);
  if (loop_.now() < last_progress + params_.settings.connect_timeout) return pause(kBacklogPause);
  on_failed({faults::kConnectTimeout, Reached::no_connection});
}

void Call::record_failure(const Failure& failure) {
  const bool has_timed_out = failure.fault.kind == http::FaultKind::response_timeout && !answer_began_;
  slot_.note_result(has_timed_out ? balance::SlotUse::Result::timed_out : balance::SlotUse::Result::other);
  reporter_.report(*pool_, *server_, failure,
                   {.answer_began = answer_began_,
                    .may_eject = !failure.spares_server && !retries_.leaves_to_job_queue(failure)},
                   loop_.now());
  retries_.note_failed();
}

void Call::retry_or_give_up(const Failure& failure) {
  if (failure.may_have_been_seen()) params_.trace.reached_server = true;
  was_dropped_ = was_dropped_ || failure.reached == Reached::no_answer || failure.broke_connection;
  if (!retries_.is_safe_to_repeat(failure) || !stream_->rewind_body()) return give_up(failure.fault);
  // A stale connection says nothing about its server, so it costs no retry.
  if (failure.was_stale() && ++stale_failures_ <= kMostStaleFailures)
    return open_attempt(/*needs_new_connection=*/true);
  if (!retries_.plan_retry(failure, *server_, loop_.now() - slot_.since(), loop_.now()))
    return give_up(failure.fault);
  try_again();
}

// Returns false if the answer must go to the client, because no retry is possible.
bool Call::hold_for_retry(const http::ResponseHead& head) {
  retries_.note_failed();
  if (!retries_.may_retry_answer(loop_.now()) || !stream_->rewind_body()) return false;
  retries_.plan_retry_of_answer(*server_, loop_.now());
  params_.trace.reached_server = true;
  set_streaming(false);
  held_ = std::make_unique<HeldAnswer>(loop_, head, server_, Callback::to<&Call::retry_without_answer>(this));
  return true;
}

void Call::retry_without_answer() {
  held_.reset();
  try_again();
}

void Call::try_again() {
  attempt_.reset();
  release_slot();
  slot_.acquire(retries_.slot_request());
}

// The client has its response, so only the operator can be told.
void Call::on_upload_failed(const http::Fault& fault) {
  if (context_.unfinished_uploads.admits(telemetry::Level::error, loop_.now())) {
    context_.unfinished_uploads.log(telemetry::Level::error,
                                    concat("backend ", pool_->name(), ": server ", server_->name,
                                           " has only part of a request: ", fault.cause));
  }
  response_ended_ = true;
  on_answered(http::no_fields());
}

void Call::use_server(std::shared_ptr<Server> server) {
  server_ = std::move(server);
  params_.trace.server = {server_, &server_->name};
  params_.trace.server_source = server_->authority;
}

void Call::set_streaming(bool is_streaming) {
  const bool is_reclaimable =
      has_slots_ && is_streaming && !detached_ && slot_.is_held() && !params_.is_exempt;
  is_reclaimable ? pool_->reclaimer().add(*this) : StreamingRequest::unlink();
}

bool Call::is_covered_by(const balance::ReclaimRequest& claim) const {
  // A server that has answered with success gets all of the body that proxyd has.
  if (!attempt_ || attempt_->is_finishing() || (attempt_->owes_body() && !awaits_body_)) return false;
  return claim.key == retries_.slot_request().fair_key && slot_.since() <= claim.held_since &&
         claim.servers[slot_.server().index];
}

void Call::reclaim_slot() { on_failed({faults::kSlotReclaimed}); }

void Call::note_departure() {
  if (!answer_began_) slot_.note_departure();
}

void Call::release_slot() {
  set_streaming(false);
  slot_.release();
}

void Call::give_up(const http::Fault& fault) {
  release_slot();
  if (!held_ || fault.blame() == http::Blame::client) return stream_->abort(fault);
  const std::unique_ptr<HeldAnswer> answer = std::move(held_);
  use_server(answer->server());
  answer->replay(stream_);
}

void Call::finish() {
  attempt_.reset();
  delay_.cancel();
  held_.reset();
  release_slot();
  stream_ = nullptr;
  if (detached_) detached_->close();
  loop_.dispose(this);
}

}  // namespace proxyd::backend
