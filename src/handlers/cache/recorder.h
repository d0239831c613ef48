#pragma once

#include "handlers/cache/slot.h"
#include "handlers/cache/stored_head.h"
#include "services/cache/fill.h"

namespace proxyd::cache {

// Puts a backend's answer to one request in the store, if the rules allow it.
class Recorder : Pinned {
 public:
  using Reason = telemetry::CacheReason;

  // With no `claim`, nothing is stored. `request` is what the backend is sent, and its arena must outlive
  // this. `options` is used only until the response's head has been dealt with.
  Recorder(Slot slot, const Options& options, http::RequestHead& request, std::shared_ptr<Pin> claim,
           Callback on_progress, ClientKey client);

  // Notes the stale response that the answer replaces. If that has a validator, the request is given it, and
  // this returns true.
  bool replace(const Version& version, std::string_view stored_head);
  // The answer to this request says nothing of what others would get, so it changes nothing in the store.
  void forbid(Reason why) { forbidden_ = why; }
  void note_earlier_failure() { follows_failure_ = true; }
  bool is_validating() const { return is_validating_; }

  // Starts to store a response. Returns why not, or `none`.
  Reason record(const http::ResponseHead& head, Duration delay);
  // Applies a 304 to the stale response, and gives its new head.
  http::ResponseHead& renew(const http::ResponseHead& not_modified, Duration delay);
  // The backend has failed. Unless the waiters can be given a stale response, one of them tries next, and if
  // that fails too they all do.
  void fail(bool has_fallback);
  // Notes how the body ended, once the fill is over.
  void conclude();

  // Null if there is no claim, or if it has ended with no response to store.
  Fill* fill() { return fill_ ? &*fill_ : nullptr; }
  const Fill* fill() const { return fill_ ? &*fill_ : nullptr; }
  const Key& key() const { return slot_.key; }
  // Of the response that was recorded or renewed.
  const Freshness& freshness() const { return freshness_; }

 private:
  std::string encode(const http::ResponseHead& head, const Assessment& assessment,
                     std::string_view vary) const;
  Reason turn_down(Reason why, uint16_t status);
  void stop_queueing(Duration time = Markers::kUsually);
  void allow_queueing();
  void release_waiters();
  bool is_shareable() const;

  Slot slot_;
  uint64_t first_marker_ = slot_.marker();  // from before the response said what it varies by
  const Options& options_;
  http::RequestHead& request_;
  std::optional<Fill> fill_;
  Version stale_version_;
  std::optional<StoredHead> stale_;
  Freshness freshness_;
  Reason forbidden_ = Reason::none;
  bool is_validating_ = false;
  bool is_shareable_ = false;
  bool follows_failure_ = false;
};

}  // namespace proxyd::cache
