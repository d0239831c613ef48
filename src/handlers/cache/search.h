#pragma once

#include "handlers/cache/cache_context.h"
#include "handlers/cache/slot.h"
#include "handlers/cache/stored_head.h"

namespace proxyd::cache {

// Looks for the stored response of a request: of its variant, not purged, and not damaged. While a
// response is being replaced, it gives the old one if that may still be sent, and otherwise the new one.
class Search : Pinned {
 public:
  // `on_ready` follows each `wait`, from run() and from reader().
  Search(const request::Request& request, const Options& options, Slot& slot, Callback on_ready)
      : request_(request), options_(options), slot_(slot), reader_(on_ready, request.client_key()) {}

  // Sets the variant of the slot's key. Returns `ready` or `wait`. After `ready`, the next call starts anew.
  Progress run();
  void close();

  // Null if there is no response.
  const StoredHead* found() const { return head_ ? &*head_ : nullptr; }
  Reader& reader() { return reader_; }
  // The response that is in the key's place, whether or not it is of use.
  const Version& seen() const { return reader_.version(); }

 private:
  enum class Step : uint8_t { again, done };

  Step open();
  Step examine();
  bool may_send_at_once(const StoredHead& head) const;

  const request::Request& request_;
  const Options& options_;
  Slot& slot_;
  Reader reader_;
  std::optional<StoredHead> head_;
  bool is_open_ = false;
  bool is_any_variant_ = false;
  bool has_later_ = false;  // the open response is being replaced
  bool wants_latest_ = false;
};

}  // namespace proxyd::cache
