#include "process/manager/store/storage.h"

#include <sys/stat.h>

namespace proxyd::manager {
namespace {

// The result has no links if there is no such folder.
struct stat status_of(const os::SharedFd& folder) {
  struct stat found {};
  if (folder) ::fstat(folder->get(), &found);
  return found;
}

}  // namespace

Storage::Storage(io::ThreadPool& pool, os::SharedFd folder, std::string path)
    : pool_(pool),
      folder_(std::move(folder)),
      store_(std::make_shared<Store>(Files(folder_, std::move(path)))) {}

bool Storage::has_folder(const os::SharedFd& folder) const {
  const struct stat own = status_of(folder_);
  const struct stat other = status_of(folder);
  return own.st_nlink > 0 && own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

bool Storage::needs_folder() const { return status_of(folder_).st_nlink == 0; }

Storage::Handle Storage::submit(std::function<void(Store&)> work, std::function<void()> done) {
  const auto handle = std::make_shared<std::function<void()>>(std::move(done));
  io::Task task = pool_.submit([store = store_, work = std::move(work)] { work(*store); },
                               [callback = std::weak_ptr(handle)](const std::exception_ptr& /*thrown*/) {
                                 if (const auto wanted = callback.lock()) (*wanted)();
                               });
  PROXYD_CHECK(task);
  task.detach();
  return handle;
}

}  // namespace proxyd::manager
