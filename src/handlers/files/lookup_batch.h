#pragma once

#include <memory>
#include <vector>

#include "core/io/loop.h"
#include "handlers/files/local_devices.h"
#include "handlers/files/open_file.h"

namespace proxyd::files {

// A request that waits for the batch. Destruction or unlink() takes it out.
class LookupWaiter : public ListNode<LookupWaiter> {
 public:
  virtual const Lookup& lookup() const = 0;
  // `file` is null if the lookup might block, and so needs the disk pool.
  virtual void on_looked_up(std::shared_ptr<OpenFile> file) = 0;

 protected:
  ~LookupWaiter() = default;
};

// Runs one turn's lookups together on the loop, from what the kernel has cached. Requests for one file share
// its lookup, and all share the roots. Nothing is kept from one batch to the next, and the batch starts after
// its requests have been received. So each request sees every change that was made before it was sent.
class LookupBatch : Pinned {
 public:
  LookupBatch(io::Loop& loop, std::weak_ptr<spool::FileCloser> closer)
      : loop_(loop), closer_(std::move(closer)) {}

  // With `may_wait`, and while lookups come thick and fast, the batch gathers them for up to a millisecond.
  void add(LookupWaiter& waiter, bool may_wait);
  // Takes the result of a lookup on the disk pool. Only roots that the pool has found local are used here.
  void note_local_devices(const LookupResult& result);

 private:
  struct OpenRoot {
    std::shared_ptr<const Site> site;  // owns `path`
    const std::string* path;
    Root root;
  };
  struct Found {
    Lookup lookup;
    std::shared_ptr<OpenFile> file;
  };

  void run();
  std::shared_ptr<OpenFile> find(const Lookup& lookup);
  const Root* root_for(const std::shared_ptr<const Site>& site, const std::string& path);
  void forget_files();

  io::Loop& loop_;
  std::weak_ptr<spool::FileCloser> closer_;
  LocalDevices local_devices_;
  List<LookupWaiter, LookupWaiter> waiters_;
  std::vector<OpenRoot> roots_;
  std::vector<Found> found_;
  Instant added_at_;
  Timer wait_{Callback::to<&LookupBatch::run>(this)};
  io::Deferred run_{Callback::to<&LookupBatch::run>(this)};
};

}  // namespace proxyd::files
