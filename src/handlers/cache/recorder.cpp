#include "handlers/cache/recorder.h"

#include "handlers/cache/conditional.h"
#include "handlers/cache/vary.h"

namespace proxyd::cache {

Recorder::Recorder(Slot slot, const Options& options, http::RequestHead& request, std::shared_ptr<Pin> claim,
                   Callback on_progress)
    : slot_(std::move(slot)), options_(options), request_(request) {
  Arena& arena = request.fields.arena();
  slot_.url = {arena.copy(slot_.url.host), arena.copy(slot_.url.target)};
  if (claim) fill_.emplace(*slot_.store, std::move(claim), on_progress);
}

bool Recorder::replace(const Version& version, std::string_view stored_head) {
  Arena& arena = request_.fields.arena();
  stale_version_ = version;
  stale_ = StoredHead::decode(arena.copy(stored_head));
  PROXYD_CHECK(stale_);
  http::ResponseHead head(arena);
  stale_->copy_to(head);
  const std::string_view etag = head.fields.joined("ETag");
  const std::string_view modified = head.fields.joined("Last-Modified");
  is_validating_ = !etag.empty() || !modified.empty();
  if (!is_validating_) return false;
  remove_conditions(request_.fields);
  if (!etag.empty()) request_.fields.add("If-None-Match", etag);
  if (!modified.empty()) request_.fields.add("If-Modified-Since", modified);
  return true;
}

std::string Recorder::encode(const http::ResponseHead& head, const Assessment& assessment,
                             std::string_view vary) const {
  const std::string tags = concat(head.fields.joined("Surrogate-Key"), ' ', head.fields.joined("Cache-Tag"));
  const std::string fields = StoredHead::encode_fields(head.fields, assessment.unshared_fields);
  const std::optional<uint64_t> length = head.framing.has_body ? head.framing.content_length : 0;
  return StoredHead{slot_.check, assessment.freshness, length, head.status, head.reason, vary,
                    slot_.url,   trim(tags),           fields}
      .encode();
}

Recorder::Reason Recorder::record(const http::ResponseHead& head, Duration delay) {
  if (forbidden_ != Reason::none) return forbidden_;
  const WallTime now = slot_.store->loop().wall_time();
  const Assessment assessment = assess(head, options_, slot_.credentials, now, delay);
  if (assessment.refusal != Reason::none) return turn_down(assessment.refusal, head.status);
  if (!fill_) return Reason::superseded;
  freshness_ = assessment.freshness;
  is_shareable_ = is_shareable();
  const std::string vary = vary_names(head.fields);
  select_variant(*slot_.store, vary, request_, slot_.key);
  const std::optional<uint64_t> length = head.framing.has_body ? head.framing.content_length : 0;
  // The marker must be there before the waiters are woken. Only the end shows whether a body of unknown
  // length fits.
  if (length || !is_shareable_) mark(is_shareable_ && length <= slot_.store->largest_body());
  const Reason refusal =
      fill_->begin(slot_.key.selector, slot_.key.variant, encode(head, assessment, vary), length);
  if (refusal == Reason::no_room) mark(false);
  if (refusal != Reason::none) fill_.reset();
  return refusal;
}

http::ResponseHead& Recorder::renew(const http::ResponseHead& not_modified, Duration delay) {
  Arena& arena = request_.fields.arena();
  auto& head = arena.make<http::ResponseHead>(arena);
  stale_->copy_to(head);
  head.framing = {true, stale_->length};
  update_fields(head.fields, not_modified.copy_to(arena).fields);
  const WallTime now = slot_.store->loop().wall_time();
  Assessment assessment = assess(head, options_, slot_.credentials, now, delay);
  // Nobody knows which values the stored body had for other fields.
  if (assessment.refusal == Reason::none && vary_names(head.fields) != stale_->vary)
    assessment.refusal = Reason::superseded;
  freshness_ = assessment.freshness;
  if (assessment.refusal != Reason::none) {
    freshness_.received_at = now;
    if (assessment.refusal == Reason::superseded) slot_.store->remove(stale_version_);
    turn_down(assessment.refusal, head.status);
  } else if (fill_) {
    mark(is_shareable());
    fill_->renew(stale_version_, encode(head, assessment, stale_->vary));
    fill_.reset();
  }
  return head;
}

// A stale response is kept for other clients if the answer may be due to this one, or to a passing fault.
Recorder::Reason Recorder::turn_down(Reason why, uint16_t status) {
  const bool is_lasting = status < 400 || status == 404 || status == 410;
  if (is_server_error(status)) {
    fail(/*has_fallback=*/false);
  } else if (may_store_status(status)) {
    if (stale_ && is_lasting && !slot_.credentials.is_outside_key) slot_.store->remove(stale_version_);
    is_lasting ? mark(false) : mark_briefly();
  }
  if (fill_) fill_->end(State::answered);
  fill_.reset();
  return why;
}

void Recorder::fail(bool has_fallback) {
  if (!has_fallback && forbidden_ == Reason::none && (follows_failure_ || slot_.has_proved_uncacheable()))
    mark_briefly();
  if (fill_) fill_->end(State::failed);
}

void Recorder::conclude() {
  if (fill_->refusal() == Reason::too_large || fill_->refusal() == Reason::no_room) return mark(false);
  if (fill_->is_complete()) mark(is_shareable_);
}

// A response that must be validated for each request is of no use to those that waited for it.
bool Recorder::is_shareable() const {
  const WallTime now = freshness_.received_at;
  return freshness_.is_fresh_for_waiters(now) || freshness_.allows_stale_while_revalidating(options_, now);
}

void Recorder::mark(bool is_shareable) {
  Markers& markers = slot_.store->markers();
  const Instant now = slot_.store->loop().now();
  is_shareable ? markers.clear(slot_.marker(), now) : markers.set(slot_.marker(), now);
}

void Recorder::mark_briefly() {
  slot_.store->markers().set(slot_.marker(), slot_.store->loop().now(), Markers::kBriefly);
}

}  // namespace proxyd::cache
