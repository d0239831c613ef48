#pragma once

#include "handlers/cache/answer.h"
#include "handlers/cache/conditional.h"
#include "handlers/cache/search.h"

namespace proxyd::cache {

// One attempt to answer a request: what its responder and its Forwarder both work with.
struct Attempt {
  // The response that the search found, if this request may be given it.
  const StoredHead* usable() const {
    const StoredHead* found = search.found();
    return found != nullptr && found->freshness.suits(slot.credentials) ? found : nullptr;
  }
  // Whether the request has a range that is not worth waiting for, when so much of the body has arrived.
  bool is_range_far_from(uint64_t arrived) const {
    if (!cached.facts.has_range) return false;
    const std::optional<uint64_t> start = start_of_range(request.upstream_head->fields);
    return !start || *start >= arrived + kMiB;
  }
  WallTime now() const { return request.worker.loop.wall_time(); }

  request::Request& request;
  ResumeFilter& stream;
  const CachedRequest& cached;
  Slot slot;
  Search search;
  Answer answer{request, stream, cached, slot};
};

}  // namespace proxyd::cache
