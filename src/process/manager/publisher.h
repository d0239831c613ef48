#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/io/loop.h"
#include "services/certificates/entry.h"

namespace proxyd::manager {

// Sends entries to the master, which passes them to every worker. It has one update on its way at a time, and
// keeps only the latest entry for each name meanwhile.
class Publisher : Pinned {
 public:
  using Send = std::function<void(std::string update)>;
  // Dropping the handle cancels the callback.
  using Handle = std::shared_ptr<std::function<void()>>;

  Publisher(io::Loop& loop, Send send) : loop_(loop), send_(std::move(send)) {}

  void publish(certificates::Entry entry);
  // Sends these at once, so that they arrive before whatever the manager says next.
  void publish_provisionally(std::vector<certificates::Entry> entries);
  // Calls `done`, never from this call, once every worker has all that has been published so far.
  [[nodiscard]] Handle when_delivered(std::function<void()> done);
  // The master has confirmed this many more updates.
  void on_relayed(uint64_t count);

 private:
  using Entries = std::deque<certificates::Entry>;

  void send_some(Entries& entries, bool is_provisional);
  void advance();

  io::Loop& loop_;
  Send send_;
  Entries queue_;
  std::unordered_map<std::string, certificates::Entry*> queued_;  // by name
  uint64_t sent_ = 0;                                             // entries that have left `queue_`
  uint64_t unconfirmed_ = 0;                                      // updates
  // Each waits until this many entries have been sent and confirmed.
  std::deque<std::pair<uint64_t, Handle::weak_type>> waiters_;
  io::Deferred advance_soon_{Callback::to<&Publisher::advance>(this)};
};

}  // namespace proxyd::manager
