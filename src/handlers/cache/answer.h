#pragma once

#include "handlers/cache/body_sender.h"
#include "handlers/cache/cache_status.h"
#include "handlers/cache/cached_request.h"
#include "handlers/cache/encoded_lookup.h"
#include "handlers/cache/resume_filter.h"

namespace proxyd::cache {

// Sends a response whose body comes from a Source. If the route would compress it, the store's compressed
// copy is offered in its place.
class Answer : Pinned {
 public:
  struct Content {
    http::ResponseHead& head;  // it and its text must last until the head is sent
    Source& source;
    std::optional<std::vector<http::BodyPart>> parts;  // from narrow()
    std::optional<EncodedLookup::Original> original;   // if the store has the response, and its size is known
    const http::Fields* trailers = nullptr;
    bool may_be_lost = true;
  };

  Answer(request::Request& request, ResumeFilter& stream, const CachedRequest& cached, const Slot& slot)
      : request_(request), stream_(stream), cached_(cached), slot_(slot) {}

  void send(Content content, const StatusReport& report);
  // Sends what `reader` has, under `head`. It adds the length and the age, and answers the client's
  // conditions.
  void send_stored(http::ResponseHead& head, Reader& reader, Duration age, const StatusReport& report);
  void send_stored(const StoredHead& stored, Reader& reader, StatusReport report);
  // Call it when the stream has credit, or the source has more.
  void advance();
  void stop();

  bool has_begun() const { return content_.has_value(); }
  bool has_ended() const { return has_ended_; }

 private:
  void look_for_encoded_copy();
  void send_head();

  request::Request& request_;
  ResumeFilter& stream_;
  const CachedRequest& cached_;
  const Slot& slot_;
  std::optional<Content> content_;
  std::unique_ptr<EncodedLookup> encoded_;
  BodySender sender_{request_.worker.loop, Callback::to<&Answer::advance>(this)};
  bool has_sent_head_ = false;
  bool has_ended_ = false;
  bool is_stopped_ = false;
};

}  // namespace proxyd::cache
