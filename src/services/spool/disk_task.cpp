#include "services/spool/disk_task.h"

namespace proxyd::spool {
namespace {

constexpr Duration kDiskTimeout = std::chrono::seconds(60);
// An owner that has not resubmitted within this time is assumed to have dropped the work.
constexpr Duration kLongestPause = std::chrono::seconds(1);

}  // namespace

void DiskTask::submit(io::ThreadPool::Work work, io::ThreadPool::Done done, ClientKey client) {
  if (!awaits_room()) store_.loop().arm(deadline_, kDiskTimeout);
  task_ = store_.pool().submit(std::move(work), std::move(done), client);
  refused_at_ = task_ ? std::nullopt : std::optional(store_.loop().now());
}

void DiskTask::cancel() {
  task_ = {};
  refused_at_.reset();
  deadline_.cancel();
}

bool DiskTask::awaits_room() const {
  return refused_at_ && store_.loop().now() - *refused_at_ < kLongestPause;
}

void DiskTask::on_deadline() {
  if (task_ || awaits_room()) on_overdue_();
}

}  // namespace proxyd::spool
