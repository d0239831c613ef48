#include "request/routing/watched_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/text.h"
#include "core/os/open_path.h"
#include "services/telemetry/log.h"

namespace proxyd::routing {
namespace {

constexpr Duration kPollInterval = std::chrono::milliseconds(200);

}  // namespace

// O_PATH opens nothing on the file system, so not even a network one can block here.
bool WatchedFile::exists(Instant now) const {
  if (asked_at_.load(std::memory_order_relaxed) == now) return exists_;
  asked_at_.store(now, std::memory_order_relaxed);
  const os::Fd file(os::open_path(AT_FDCWD, path_.c_str(), O_PATH | O_CLOEXEC, RESOLVE_CACHED));
  if (file || errno == ENOENT) exists_ = static_cast<bool>(file);
  return exists_;
}

int WatchedFile::refresh() const {
  const int error = ::access(path_.c_str(), F_OK) == 0 ? 0 : errno;
  exists_ = error == 0;
  return error == ENOENT || error == ENOTDIR ? 0 : error;
}

std::shared_ptr<const WatchedFile> WatchedFiles::watch(const std::string& path) {
  std::shared_ptr<const WatchedFile>& file = by_path[path];
  if (!file) file = std::make_shared<WatchedFile>(path);
  return file;
}

std::string WatchedFiles::refresh() const {
  std::string warning;
  for (const auto& [path, file] : by_path) {
    if (const int error = file->refresh(); error != 0)
      warning = concat("a `when_file` counts as missing, since the workers cannot check it: ",
                       system_error(path, error).message);
  }
  return warning;
}

FilePoller::FilePoller(io::Loop& loop, io::ThreadPool& disk, const config::Config& config)
    : loop_(loop), disk_(disk), files_(config.extensions.share<WatchedFiles>()) {
  if (files_) loop_.arm(timer_, kPollInterval);
}

void FilePoller::poll() {
  loop_.arm(timer_, kPollInterval);
  if (task_) return;
  auto warning = std::make_shared<std::string>();
  task_ = disk_.submit([warning, files = files_] { *warning = files->refresh(); },
                       [this, warning](const std::exception_ptr& /*thrown*/) {
                         if (std::exchange(last_warning_, *warning) != *warning && !warning->empty())
                           telemetry::log(telemetry::Level::warn, *warning);
                       });
}

}  // namespace proxyd::routing
