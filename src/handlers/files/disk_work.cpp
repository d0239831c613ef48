#include "handlers/files/disk_work.h"

namespace proxyd::files {
namespace {

constexpr http::Fault kDiskStalled{http::FaultKind::out_of_resources, "the disk did not answer in time",
                                   "files"};
constexpr http::Fault kPoolFull{http::FaultKind::out_of_resources, "the disk pool's queue is full",
                                "thread_pools.disk"};

}  // namespace

void DiskWork::submit(io::ThreadPool::Work work, io::ThreadPool::Done done) {
  task_.submit(std::move(work), std::move(done), client_);
  if (!task_) retry_later(kPoolFull);
}

void DiskWork::retry_later(const http::Fault& otherwise) {
  const Instant now = store_.loop().now();
  if (!waiting_since_) waiting_since_ = now;
  if (now - *waiting_since_ > patience_) return owner_.on_disk_failed(otherwise);
  store_.loop().arm(retry_, spool::kFullPoolPause);
}

void DiskWork::cancel() {
  retry_.cancel();
  task_.cancel();
}

void DiskWork::on_stalled() {
  cancel();
  owner_.on_disk_failed(kDiskStalled);
}

}  // namespace proxyd::files
