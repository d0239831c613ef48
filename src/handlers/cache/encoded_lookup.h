#pragma once

#include "core/base/recycler.h"
#include "handlers/cache/slot.h"
#include "handlers/cache/stored_head.h"

namespace proxyd::cache {

// Finds the compressed copy of a stored response, and has one made if there is none. It waits only briefly
// for that, since the request can also compress for itself.
class EncodedLookup : Pinned, public Pooled {
 public:
  struct Original {
    Key key;
    Version version;
    uint64_t size;
    bool is_complete;
  };

  // `on_change` follows each `wait`, from check() and from reader().
  EncodedLookup(request::Request& request, const Slot& slot, const Original& original, http::Coding coding,
                Callback on_change);

  // After `ready`, reader() has the whole copy.
  Progress check();
  Reader& reader() { return reader_; }
  http::Coding coding() const { return coding_; }

 private:
  std::optional<Progress> check_found();
  std::optional<Progress> order_copy();
  Progress wait(Duration longest);

  request::Request& request_;
  const Slot& slot_;
  Original original_;
  http::Coding coding_;
  Key key_;
  Instant deadline_;
  Reader reader_;
  Timer timer_;
  bool is_open_ = false;
  bool has_ordered_ = false;
};

}  // namespace proxyd::cache
