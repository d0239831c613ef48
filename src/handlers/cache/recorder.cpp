#include "handlers/cache/recorder.h"

#include "handlers/cache/conditional.h"
#include "handlers/cache/vary.h"

namespace proxyd::cache {

Recorder::Recorder(Slot slot, const Options& options, http::RequestHead& request, std::shared_ptr<Pin> claim,
                   Callback on_progress, ClientKey client)
    : slot_(std::move(slot)), options_(options), request_(request) {
  Arena& arena = request.fields.arena();
  slot_.url = {arena.copy(slot_.url.host), arena.copy(slot_.url.target)};
  if (claim) fill_.emplace(*slot_.store, std::move(claim), on_progress, client);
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
  is_validating_ = may_validate(head.status) && (!etag.empty() || !modified.empty());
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
  // The marker must be right before the waiters are woken. Only its end shows whether a body of unknown
  // length fits, or whether the disk takes one.
  if (length > slot_.store->largest_body()) {
    stop_queueing();
  } else if (!is_shareable_) {
    release_waiters();
  } else if (length && *length <= slot_.store->largest_body_in_memory()) {
    allow_queueing();
  }
  const Reason refusal =
      fill_->begin(slot_.key.selector, slot_.key.variant, encode(head, assessment, vary), length);
  if (refusal == Reason::no_room) stop_queueing(Markers::kBriefly);
  if (refusal != Reason::none) fill_.reset();
  return refusal;
}

// Middleware that adds to Vary often skips a 304, so a shorter list changes nothing. With a longer one,
// nobody knows which values of the new fields the stored body is for.
http::ResponseHead& Recorder::renew(const http::ResponseHead& not_modified, Duration delay) {
  Arena& arena = request_.fields.arena();
  auto& head = arena.make<http::ResponseHead>(arena);
  stale_->copy_to(head);
  head.framing = {true, stale_->length};
  http::Fields& news = not_modified.copy_to(arena).fields;
  const bool varies_as_before = are_among(vary_names(news), stale_->vary);
  if (varies_as_before) news.remove("Vary");
  update_fields(head.fields, news);
  const WallTime now = slot_.store->loop().wall_time();
  const Assessment assessment = assess(head, options_, slot_.credentials, now, delay);
  freshness_ = assessment.freshness;
  freshness_.received_at = now;
  if (assessment.refusal != Reason::none) {
    turn_down(assessment.refusal, head.status);
  } else if (!varies_as_before) {
    slot_.store->remove(stale_version_);
  } else if (fill_) {
    is_shareable() ? allow_queueing() : release_waiters();
    fill_->renew(stale_version_, encode(head, assessment, stale_->vary));
  }
  fill_.reset();
  return head;
}

// A stale response is kept for other clients if the answer may be due to this one, or to a passing fault.
Recorder::Reason Recorder::turn_down(Reason why, uint16_t status) {
  const bool is_lasting = status < 400 || status == 404 || status == 410;
  if (is_server_error(status)) {
    fail(/*has_fallback=*/false);
  } else if (may_store_status(status)) {
    if (stale_ && is_lasting && !slot_.credentials.is_outside_key) slot_.store->remove(stale_version_);
    stop_queueing(is_lasting ? Markers::kUsually : Markers::kBriefly);
  }
  if (fill_) fill_->end(State::answered);
  fill_.reset();
  return why;
}

void Recorder::fail(bool has_fallback) {
  if (!has_fallback && forbidden_ == Reason::none && (follows_failure_ || slot_.has_proved_uncacheable()))
    stop_queueing(Markers::kBriefly);
  if (fill_) fill_->end(State::failed);
}

void Recorder::conclude() {
  if (fill_->refusal() == Reason::too_large || fill_->refusal() == Reason::no_room) return stop_queueing();
  if (fill_->is_complete() && is_shareable_) allow_queueing();
}

// A response that must be validated for each request is of no use to those that waited for it.
bool Recorder::is_shareable() const {
  const WallTime now = freshness_.received_at;
  return freshness_.is_fresh_for_waiters(now) || freshness_.allows_stale_while_revalidating(options_, now);
}

// A response that is stale from the start may well be renewed for longer, so it counts against its key only
// the second time, or if someone has waited for it in vain.
void Recorder::release_waiters() {
  if (stale_ || fill_->has_followers()) stop_queueing();
}

// The waiters look again under the variant that they now know, or else as this request looked.
void Recorder::stop_queueing(Duration time) {
  for (const uint64_t marker : {first_marker_, slot_.marker()})
    slot_.store->markers().set(marker, slot_.store->loop().now(), time);
}

void Recorder::allow_queueing() {
  for (const uint64_t marker : {first_marker_, slot_.marker()})
    slot_.store->markers().clear(marker, slot_.store->loop().now());
}

}  // namespace proxyd::cache
