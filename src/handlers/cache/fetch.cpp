#include "handlers/cache/fetch.h"

#include "core/base/arithmetic.h"
#include "protocol/http/date.h"

namespace proxyd::cache {
namespace {

using telemetry::CacheReason;

constexpr Duration kReviewInterval = std::chrono::milliseconds(500);
constexpr Duration kLongestUnwantedStream = std::chrono::seconds(30);

http::RequestHead& copy_request(const http::RequestHead& from, http::RequestHead& to) {
  Arena& arena = to.fields.arena();
  to.method = arena.copy(from.method);
  to.target = arena.copy(from.target);
  to.authority = arena.copy(from.authority);
  to.framing = from.framing;
  to.version = from.version;
  to.accepts_trailers = from.accepts_trailers;
  to.fields.add_copies(from.fields);
  if (from.cgi_variables != nullptr) {
    auto& variables = arena.make<http::Fields>(arena);
    variables.add_copies(*from.cgi_variables);
    to.cgi_variables = &variables;
  }
  return to;
}

}  // namespace

Fetch::Fetch(request::Request& request, FetchClient* client, Slot slot, const Options& options,
             std::shared_ptr<Pin> claim)
    : worker_(request.worker),
      context_(*request.worker.handler_state.find<CacheContext>()),
      client_(client),
      config_(request.config_context->owner.lock()),
      recorder_(std::move(slot), options, copy_request(*request.upstream_head, owner_.head), std::move(claim),
                Callback::to<&Fetch::advance_soon>(this), request.client_key()) {
  owner_.trace = request.backend;
}

// The client's permit goes with work that outlasts its request, so that its address cannot start any amount.
void Fetch::start(request::Request& request, request::HandlerChain action) {
  request.call_owner = &owner_;
  call_ = action(request, *this);
  request.call_owner = nullptr;
  if (client_ == nullptr) {
    owner_.permit = std::move(request.permit);
    detach();
  }
  call_->start();
}

void Fetch::detach() {
  is_detached_ = true;
  ++context_.detached_fetches;
  context_.work.push_back(*this);
  last_wanted_ = worker_.loop.now();
  worker_.loop.arm(review_, kReviewInterval);
}

void Fetch::leave(request::Request& request, bool is_answered) {
  client_ = nullptr;
  relay_ = nullptr;
  head_to_deliver_ = nullptr;
  is_abandoned_ = !is_answered;
  // A call that a server is still working on takes the permit, even if it is cancelled.
  if (!has_ended_) owner_.permit = std::move(request.permit);
  if (is_storing() && (is_answered || has_ended_ || recorder_.fill()->has_followers())) {
    detach();
    advance_soon();
  } else {
    drop();
    // The request may be rerouted, and then needs whatever is left of it.
    if (!has_ended_) request.permit = std::move(owner_.permit);
  }
  request.backend = owner_.trace;
}

// Ends a fill that nobody wants any more. One of unknown length may have no end.
void Fetch::review() {
  worker_.loop.arm(review_, kReviewInterval);
  if (!is_storing() || has_ended_) return;
  Fill& fill = *recorder_.fill();
  if (fill.has_followers()) {
    last_wanted_ = worker_.loop.now();
  } else if (client_ != nullptr) {
    fill.withdraw();
    review_.cancel();
    call_->on_half_closed();
  } else if (is_abandoned_ || (!has_length_ && worker_.loop.now() > last_wanted_ + kLongestUnwantedStream)) {
    drop();
  }
}

void Fetch::drop() {
  if (std::exchange(is_dropped_, true)) return;
  owner_.meter.on_cancelled(worker_.loop.now());
  call_.reset();
  advance_.cancel();
  review_.cancel();
  if (Fill* fill = recorder_.fill()) fill->end(State::ended);
  if (is_recorded_ && !is_concluded_) recorder_.conclude();
  ListNode<BackgroundWork>::unlink();
  if (is_detached_) {
    --context_.detached_fetches;
    context_.on_work_ended();
  }
  worker_.loop.dispose(this);
}

bool Fetch::is_needed() const {
  const Fill* fill = recorder_.fill();
  return fill != nullptr && !fill->is_over() && (has_ended_ || fill->has_followers());
}

void Fetch::on_credit() {
  if (relay_ != nullptr && call_) call_->on_credit();
}

// A call passes a FIN on, and a server may then close. So the call is not told while others may depend on it.
// Whether the client has gone is not known until it is sent something, and they should not wait for that.
void Fetch::on_half_closed(bool has_left) {
  Fill* fill = recorder_.fill();
  if (is_storing()) {
    if (has_left) review();
  } else if (fill != nullptr && !fill->is_over() && !has_left) {
    owes_half_close_ = true;
  } else if (call_) {
    if (fill != nullptr && !fill->is_over()) fill->step_aside();
    call_->on_half_closed();
  }
}

void Fetch::on_queued() {
  if (client_ != nullptr) client_->on_queued();
}

void Fetch::send_head(http::ResponseHead& head) {
  if (head.is_interim()) {
    if (client_ != nullptr) client_->on_interim(head);
    return;
  }
  const std::shared_ptr<const void> config = std::move(config_);
  owner_.trace.status = head.status;
  owner_.meter.on_head(head.status, worker_.loop.now());
  http::add_date(head.fields, worker_.loop.wall_time());
  if (is_server_error(head.status) && can_do_without()) return fail(head.status, nullptr);
  take_head(head);
  if (!is_dropped_) advance_soon();
}

// The client hears of a head only when this turn ends. By then a 304 has given back its connection, and a
// small body has arrived, so that the client is answered as if it were a hit.
void Fetch::take_head(http::ResponseHead& head) {
  const Duration delay = owner_.trace.until_head.value_or(Duration());
  if (head.status == 304 && recorder_.is_validating()) {
    head_to_deliver_ = &recorder_.renew(head, delay);
    return;
  }
  const CacheReason refusal = recorder_.record(head, delay);
  is_recorded_ = refusal == CacheReason::none;
  has_length_ = head.framing.content_length.has_value();
  if (client_ == nullptr) return;
  if (!is_recorded_) return client_->on_response(head, refusal);
  head_to_deliver_ = &head.copy_to(arena_);
  head_to_deliver_->reason = arena_.copy(head.reason);
}

size_t Fetch::credit(size_t wanted) {
  if (relay_ != nullptr) return relay_->credit(wanted);
  const size_t piece = worker_.spools.memory().piece_size();
  const size_t waiting = is_storing() ? recorder_.fill()->backlog() : tail_.size();
  return std::min({wanted, piece, subtract_or_zero(2 * piece, waiting)});
}

void Fetch::send_data(Slice bytes) {
  if (relay_ != nullptr) return relay_->send_data(std::move(bytes));
  received_ += bytes.size();
  tail_.link(bytes);
  if (is_recorded_) {
    recorder_.fill()->append(std::move(bytes));
    drop_tail_before(recorder_.fill()->stored_size());
  }
  advance_soon();
}

void Fetch::note_spliced(size_t count) {
  if (relay_ != nullptr) relay_->note_spliced(count);
}

void Fetch::send_end(const http::Fields& trailers) {
  has_ended_ = true;
  if (relay_ != nullptr) return relay_->send_end(trailers);
  trailers_.add_copies(trailers);
  if (is_recorded_) recorder_.fill()->finish();
  advance_soon();
}

void Fetch::abort(const http::Fault& fault) {
  owner_.meter.on_fault(fault, worker_.loop.now());
  fail(0, &fault);
}

void Fetch::fail(uint16_t status, const http::Fault* fault) {
  head_to_deliver_ = nullptr;
  if (relay_ == nullptr && (fault == nullptr || !fault->is_clients())) recorder_.fail(can_do_without());
  if (Fill* fill = recorder_.fill()) fill->end(State::ended);
  client_ != nullptr ? client_->on_failed(status, fault) : drop();
}

void Fetch::drop_tail_before(uint64_t offset) {
  tail_.drop_front(std::min<uint64_t>(tail_.size(), subtract_or_zero(offset, received_ - tail_.size())));
}

Read Fetch::read(uint64_t offset, size_t most) {
  if (is_recorded_ && offset < recorder_.fill()->stored_size())
    return recorder_.fill()->reader().read(offset, most);
  Read piece{has_ended_ ? Read::Kind::end : Read::Kind::wait};
  if (offset < received_)
    piece = {Read::Kind::data, tail_.slice_at(offset - (received_ - tail_.size()), most)};
  if (!is_storing() && !tail_.empty()) {
    drop_tail_before(offset + piece.bytes.size());
    advance_soon();
  }
  return piece;
}

void Fetch::advance() {
  if (is_dropped_) return;
  if (is_recorded_) {
    drop_tail_before(recorder_.fill()->stored_size());
    if (!is_storing() && !std::exchange(is_concluded_, true)) recorder_.conclude();
  }
  if (client_ == nullptr && !is_storing()) return drop();
  http::ResponseHead* const head = std::exchange(head_to_deliver_, nullptr);
  if (head != nullptr && client_ != nullptr)
    is_recorded_ ? client_->on_response(*head, CacheReason::none) : client_->on_validated(*head);
  if (client_ != nullptr) client_->on_body_progress();
  if (call_ && !has_ended_ && relay_ != nullptr && std::exchange(owes_half_close_, false))
    call_->on_half_closed();
  if (call_ && !has_ended_) call_->on_credit();
}

}  // namespace proxyd::cache
