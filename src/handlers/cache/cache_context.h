#pragma once

#include <functional>

#include "core/io/loop.h"
#include "handlers/cache/vary.h"

namespace proxyd::cache {

// Work for the cache that no request owns.
class BackgroundWork : public io::Disposable, public ListNode<BackgroundWork> {
 public:
  // Ends the work, which then frees itself.
  virtual void drop() = 0;
  // Whether a client, or a response that has arrived whole, would be lost if the worker exited now.
  virtual bool is_needed() const = 0;
};

// What the cached routes of one worker share.
struct CacheContext : Pinned {
  bool has_needed_work() {
    for (const BackgroundWork& each : work) {
      if (each.is_needed()) return true;
    }
    return false;
  }
  void drop_work() {
    while (BackgroundWork* each = work.pop_front()) each->drop();
  }

  List<BackgroundWork, BackgroundWork> work;
  size_t detached_fetches = 0;
  size_t encodings = 0;
  KnownSelectors selectors;
  std::function<void()> on_work_ended;
};

}  // namespace proxyd::cache
