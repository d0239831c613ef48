#include "handlers/cache/forwarder.h"

#include "handlers/backend/response_reader.h"
#include "request/template_schema.h"

namespace proxyd::cache {
namespace {

using telemetry::CacheReason;
using telemetry::CacheStatus;

constexpr size_t kMostDetachedFetches = 1024;

}  // namespace

void fetch_in_background(Attempt& attempt) {
  request::Request& request = attempt.request;
  const Slot& slot = attempt.slot;
  if (attempt.cached.facts.no_store || request.worker.quitting ||
      request.worker.handler_state.find<CacheContext>()->detached_fetches >= kMostDetachedFetches)
    return;
  Store::Turn turn =
      slot.claim(slot.key, attempt.search.seen(),
                 slot.has_proved_uncacheable() ? Store::Company::solitary : Store::Company::impatient);
  if (turn.kind != Store::Turn::Kind::claimed) return;
  auto* fetch = new Fetch(request, nullptr, slot, attempt.cached.options, std::move(turn.pin));
  fetch->head().method = "GET";
  remove_conditions(fetch->head().fields);
  if (attempt.usable() != nullptr)
    fetch->recorder().replace(attempt.search.seen(), attempt.search.reader().head());
  fetch->start(request, attempt.cached.action);
}

// A key that has proved uncacheable is asked for just as the client asked, so that the backend's own 304 and
// 206 still save it work.
void Forwarder::start(std::shared_ptr<Pin> claim, bool follows_failure) {
  request::Request& request = attempt_.request;
  const RequestFacts& facts = attempt_.cached.facts;
  const bool is_head = request.upstream_head->is_head();
  const bool wants_whole = claim && !attempt_.slot.has_proved_uncacheable() && !attempt_.is_range_far_from(0);
  if (!attempt_.stream.is_resuming()) request.cache = {status(), miss_};
  fetch_ = new Fetch(request, this, attempt_.slot, attempt_.cached.options, std::move(claim));
  Recorder& recorder = fetch_->recorder();
  if (follows_failure) recorder.note_earlier_failure();
  if (is_head || facts.no_store) recorder.forbid(is_head ? miss_ : CacheReason::no_store);
  if (miss_ == CacheReason::stale && !is_head)
    asks_for_whole_ = recorder.replace(attempt_.search.seen(), attempt_.search.reader().head());
  if (!asks_for_whole_ && wants_whole && (facts.has_conditions || facts.has_range)) {
    asks_for_whole_ = true;
    remove_conditions(fetch_->head().fields);
  }
  fetch_->start(request, attempt_.cached.action);
}

void Forwarder::stop() {
  leave_fetch();
  relay_.reset();
}

void Forwarder::leave_fetch() {
  if (fetch_ == nullptr) return;
  const Fill* fill = fetch_->recorder().fill();
  if (fill != nullptr && fill->refusal() != CacheReason::none && !attempt_.stream.is_resuming())
    attempt_.request.cache.reason = fill->refusal();
  std::exchange(fetch_, nullptr)->leave(attempt_.request, attempt_.answer.has_ended());
}

CacheStatus Forwarder::status() const {
  return miss_ == CacheReason::stale ? CacheStatus::expired : CacheStatus::miss;
}

bool Forwarder::has_stale_fallback() const {
  const StoredHead* stale = attempt_.usable();
  return stale != nullptr && !relay_ && !attempt_.answer.has_begun() &&
         stale->freshness.allows_stale_if_error(attempt_.cached.options, attempt_.now());
}

// The fetch reports a status only if there is a fallback.
void Forwarder::on_failed(uint16_t status, const http::Fault* fault) {
  const bool falls_back = fault == nullptr || (!fault->is_clients() && has_stale_fallback());
  const std::optional<http::Fault> kept = fault != nullptr ? std::optional(*fault) : std::nullopt;
  if (!falls_back) attempt_.answer.stop();
  leave_fetch();
  if (!falls_back) return stream().abort(*kept);
  attempt_.answer.send_stored(
      *attempt_.usable(), attempt_.search.reader(),
      {{CacheStatus::stale, CacheReason::stale_if_error}, CacheReason::stale, status});
}

void Forwarder::note_backend_head(const http::ResponseHead& head) const {
  request::Request& request = attempt_.request;
  request.backend = fetch_->trace();
  if (request.config().extensions.get<request::KeptHeads>().from_backend)
    request.backend_head = &head.copy_to(request.arena());
}

// The head is copied, since the fetch is let go as soon as its call has ended.
void Forwarder::on_validated(http::ResponseHead& head) {
  note_backend_head(head);
  Arena& arena = attempt_.request.arena();
  http::ResponseHead& renewed = head.copy_to(arena);
  renewed.reason = arena.copy(head.reason);
  renewed.fields.remove("Age");
  const Freshness& freshness = fetch_->recorder().freshness();
  attempt_.answer.send_stored(
      renewed, attempt_.search.reader(), freshness.age(attempt_.now()),
      {{CacheStatus::revalidated, CacheReason::not_modified}, CacheReason::stale, 304});
}

void Forwarder::on_response(http::ResponseHead& head, CacheReason refusal) {
  request::Request& request = attempt_.request;
  const bool is_stored = refusal == CacheReason::none;
  const StatusReport report{{status(), is_stored ? miss_ : refusal}, miss_, head.status, is_stored};
  if (head.status == 206 && is_worth_fetching_whole(head)) fetch_in_background(attempt_);
  attempt_.search.close();
  note_backend_head(head);
  const std::optional<uint64_t> size = fetch_->size() ? fetch_->size() : head.framing.content_length;
  if (is_stored && head.framing.has_body && fetch_->trailers().empty()) head.framing = {size != 0U, size};
  // What is not stored can be read only once, so several ranges of it might not be in order.
  RequestFacts facts = attempt_.cached.facts;
  facts.has_range = facts.has_range && request.upstream_head->fields.joined("Range").find(',') == kNowhere;
  Answer::Content content{head, *fetch_};
  if (is_stored || (asks_for_whole_ && refusal != CacheReason::streaming))
    content.parts = narrow(request, facts, head);
  if (!is_stored && !content.parts) return relay(head, report);
  // The store has reserved room for a body of known length. Any other may yet fall back on the spool.
  head.traits = {.spools = !is_stored || !size, .is_relayed = true};
  content.trailers = content.parts ? nullptr : &fetch_->trailers();
  content.may_be_lost = is_stored;
  if (is_stored && size) {
    Fill& fill = *fetch_->recorder().fill();
    content.original = {fetch_->recorder().key(), fill.reader().version(), *size, fill.is_complete()};
  }
  attempt_.answer.send(std::move(content), report);
}

bool Forwarder::is_worth_fetching_whole(const http::ResponseHead& partial) const {
  const StoredHead* stored = attempt_.usable();
  if (asks_for_whole_ || attempt_.slot.has_proved_uncacheable() ||
      (stored != nullptr && miss_ != CacheReason::stale))
    return false;
  const std::string_view range = partial.fields.joined("Content-Range");
  const std::optional<uint64_t> size = parse_decimal(range.substr(range.rfind('/') + 1));
  if (!size || *size > attempt_.slot.store->largest_body()) return false;
  http::ResponseHead& whole = partial.copy_to(attempt_.request.arena());
  whole.status = 200;
  const Assessment assessment =
      assess(whole, attempt_.cached.options, attempt_.slot.credentials, attempt_.now(), {});
  return assessment.refusal == CacheReason::none && assessment.freshness.is_fresh(attempt_.now());
}

void Forwarder::relay(http::ResponseHead& head, const StatusReport& report) {
  if (!attempt_.stream.is_resuming()) attempt_.request.cache = report.result;
  report.add_to(head.fields);
  auto* reader = new backend::ResponseReader(attempt_.request, stream());
  relay_.reset(reader);
  fetch_->relay_to(*reader);
  static_cast<http::Stream*>(reader)->send_head(head);
}

void Forwarder::on_body_progress() {
  attempt_.answer.advance();
  if (attempt_.answer.has_ended()) leave_fetch();
}

}  // namespace proxyd::cache
