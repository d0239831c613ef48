#pragma once

#include <deque>
#include <functional>
#include <list>

#include "services/cache/disk.h"

namespace proxyd::cache {

// Carries out purges. One is added to a log, in a time that does not depend on the store's size, and each
// response is checked against the log when it is next found. The log is also what makes a purge last through
// a crash, and cover files that are not loaded yet.
class Purger : Pinned {
 public:
  using Done = std::function<void(const Result<>&)>;

  Purger(io::Loop& loop, Table& table, Disk& disk) : loop_(loop), table_(table), disk_(disk) {}

  // With no `done`, the purge is not synced to the disk.
  void purge(Purge purge, Done done);
  // Removes a URL's responses without a place in the log, so that clients cannot fill that.
  void invalidate(const Url& url);

  // Whether a response that has been checked up to the purge `checked` needs is_purged().
  bool has_purges_after(uint64_t checked) const {
    return Journal::atomic(table_.header().latest_purge) > checked;
  }
  // If so, the response is removed too.
  bool is_purged(const Version& version, uint64_t checked, const Url& url, std::string_view tags);

  bool is_busy() const { return !writes_.empty() || !early_.empty(); }
  Callback on_idle;
  // Takes a purge that nobody waits for, if the store is replaced before it can be carried out.
  std::function<void(Purge)> on_missed;

 private:
  struct Order {
    Purge purge;
    Done done;
  };
  struct WriteJob;

  void submit(Order order);
  void run_early_orders();
  void run(const Order& order);
  void remove_url(const Url& url);
  bool remove_some(uint64_t url);
  void sweep();
  void write(const PurgeRecord& record, const Done& done);

  io::Loop& loop_;
  Table& table_;
  Disk& disk_;
  std::deque<Order> early_;  // waiting for the store's seed
  std::list<io::Task> writes_;
  RecordIndex swept_ = 0;
  uint64_t sweep_up_to_id_ = 0;
  Timer seed_poll_{Callback::to<&Purger::run_early_orders>(this)};
  io::Deferred next_sweep_{Callback::to<&Purger::sweep>(this)};
};

}  // namespace proxyd::cache
