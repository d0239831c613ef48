#pragma once

#include <memory>

#include "handlers/files/disk_work.h"
#include "handlers/files/lookup_batch.h"
#include "handlers/files/resident_ranges.h"
#include "services/spool/spool_store.h"
#include "services/telemetry/log.h"

namespace proxyd::files {

// What a worker's lookups and responses of files share.
struct WorkerFiles {
  explicit WorkerFiles(spool::SpoolStore& spools) : store(spools), batch(spools.loop(), spools.closer()) {}

  // The largest file to read in one piece.
  size_t largest_whole() const { return store.memory().is_tight() ? kSmallSize : OpenFile::kLargestWhole; }

  spool::SpoolStore& store;  // for the loop, the disk pool, the memory budget and free_descriptors()
  LookupBatch batch;
  ResidentRanges resident;
  telemetry::Throttle link_warnings;  // of symbolic links that lead out of a root
};

// The fault for an errno from opening or reading a file.
http::Fault fault_for(int error);
// The fault for a lookup that has an error.
http::Fault fault_for(const LookupResult& result);

// Runs one Lookup without blocking the loop: in the turn's batch, or else on the disk pool.
class FileFinder final : Pinned, LookupWaiter, DiskWork::Owner {
 public:
  // Unless the finder is cancelled, exactly one of these is called, and never from inside start().
  class Observer {
   public:
    // The result may be an error.
    virtual void on_found(const std::shared_ptr<OpenFile>& file) = 0;
    virtual void on_disk_failed(const http::Fault& fault) = 0;

   protected:
    ~Observer() = default;
  };

  struct Options {
    bool wants_content = false;  // the disk pool also reads a small file while it is at it
    bool may_wait = false;       // see LookupBatch::add()
  };

  FileFinder(WorkerFiles& files, Observer& observer, ClientKey client);

  void start(Lookup lookup, Options options);
  void cancel();

 private:
  const Lookup& lookup() const override { return lookup_; }
  void on_looked_up(std::shared_ptr<OpenFile> file) override { file ? report(file) : look_up_on_pool(); }
  void on_retry() override { look_up_on_pool(); }
  void on_disk_failed(const http::Fault& fault) override { observer_.on_disk_failed(fault); }

  void look_up_on_pool();
  void report(const std::shared_ptr<OpenFile>& file);

  WorkerFiles& files_;
  Observer& observer_;
  ClientKey client_;
  Lookup lookup_;
  bool wants_content_ = false;
  DiskWork disk_;
};

}  // namespace proxyd::files
