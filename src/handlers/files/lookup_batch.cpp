#include "handlers/files/lookup_batch.h"

#include <algorithm>
#include <cerrno>

namespace proxyd::files {
namespace {

// These bound the descriptors and the memory that a batch holds.
constexpr size_t kMostSharedRoots = 4;
constexpr size_t kMostSharedFiles = 16;

// A timer fires at the next whole millisecond.
constexpr Duration kLongestWait = std::chrono::milliseconds(1);

}  // namespace

void LookupBatch::add(LookupWaiter& waiter, bool may_wait) {
  waiters_.push_back(waiter);
  const bool has_company = loop_.now() - std::exchange(added_at_, loop_.now()) < kLongestWait / 2;
  if (!may_wait || !has_company) return loop_.defer(run_);
  if (!wait_.armed()) loop_.arm(wait_, Duration(1));
}

void LookupBatch::note_local_devices(const LookupResult& result) {
  for (const dev_t device : result.local_devices) local_devices_.add(device, loop_.now());
}

void LookupBatch::run() {
  wait_.cancel();
  run_.cancel();
  while (LookupWaiter* waiter = waiters_.pop_front())
    loop_.call({typeid(*waiter), "on_looked_up"}, [&] { waiter->on_looked_up(find(waiter->lookup())); });
  forget_files();
  roots_.clear();
}

std::shared_ptr<OpenFile> LookupBatch::find(const Lookup& lookup) {
  if (local_devices_.empty()) return nullptr;
  if (const auto earlier = std::ranges::find(found_, lookup, &Found::lookup); earlier != found_.end())
    return earlier->file;
  if (found_.size() == kMostSharedFiles) forget_files();
  std::shared_ptr<OpenFile> file;
  const CachedRootSource roots = [&](const std::string& path) { return root_for(lookup.site, path); };
  if (std::optional<LookupResult> result = look_up_cached(lookup, roots)) {
    file = std::make_shared<OpenFile>(closer_);
    file->set_found(std::move(*result));
  }
  found_.push_back({lookup, file});
  return file;
}

const Root* LookupBatch::root_for(const std::shared_ptr<const Site>& site, const std::string& path) {
  auto open = std::ranges::find(roots_, &path, &OpenRoot::path);
  if (open == roots_.end()) {
    if (roots_.size() == kMostSharedRoots) roots_.clear();
    roots_.push_back({site, &path, Root(path, Root::Method::cached, {}, site->access())});
    open = std::prev(roots_.end());
  }
  const OpenResult& folder = open->root.folder();
  const bool is_local = folder.error == 0 && local_devices_.contains(folder.status.st_dev, loop_.now());
  return is_local || folder.error == ENOENT ? &open->root : nullptr;
}

void LookupBatch::forget_files() {
  for (const Found& found : found_) {
    if (found.file.use_count() == 1) found.file->close_now();
  }
  found_.clear();
}

}  // namespace proxyd::files
