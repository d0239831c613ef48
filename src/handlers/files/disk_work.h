#pragma once

#include <functional>
#include <optional>

#include "protocol/http/fault.h"
#include "services/spool/disk_task.h"

namespace proxyd::files {

// One request's work on the disk pool, one task at a time. While the pool is full or no descriptor is free,
// it has its owner try again, for a limited time.
class DiskWork : Pinned {
 public:
  class Owner {
   public:
    virtual void on_retry() = 0;
    virtual void on_disk_failed(const http::Fault& fault) = 0;

   protected:
    ~Owner() = default;
  };

  DiskWork(spool::SpoolStore& store, Owner& owner, ClientKey client, Duration patience)
      : store_(store), owner_(owner), client_(client), patience_(patience) {}

  void submit(io::ThreadPool::Work work, io::ThreadPool::Done done);
  // Calls on_retry() after a pause, or fails with `otherwise` if the retries have lasted too long.
  void retry_later(const http::Fault& otherwise);
  // Starts the time for retries afresh.
  void note_success() { waiting_since_.reset(); }
  bool is_busy() const { return task_ || retry_.armed(); }
  void cancel();

 private:
  void retry() { owner_.on_retry(); }
  void on_stalled();

  spool::SpoolStore& store_;
  Owner& owner_;
  ClientKey client_;
  Duration patience_;
  std::optional<Instant> waiting_since_;
  spool::DiskTask task_{store_, Callback::to<&DiskWork::on_stalled>(this)};
  Timer retry_{Callback::to<&DiskWork::retry>(this)};
};

}  // namespace proxyd::files
