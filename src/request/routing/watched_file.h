#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "config/config.h"
#include "core/io/thread_pool.h"

namespace proxyd::routing {

// Knows whether the file of a `when_file` exists, without blocking the loop. Any thread may use it.
class WatchedFile {
 public:
  explicit WatchedFile(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  // Asks the kernel's cache, once for each value of `now`. If that cannot tell, the last answer stands.
  bool exists(Instant now) const;
  // Asks the file system, and so blocks. Returns an errno if it will not say, and the file then counts as
  // missing.
  int refresh() const;

 private:
  std::string path_;
  mutable std::atomic<bool> exists_ = false;
  mutable std::atomic<Instant> asked_at_;
};

// All the `when_file`s of a config, in Config::extensions.
struct WatchedFiles {
  std::shared_ptr<const WatchedFile> watch(const std::string& path);
  // Refreshes every file. Returns a warning if one could not be checked.
  std::string refresh() const;

  std::map<std::string, std::shared_ptr<const WatchedFile>> by_path;
};

// Keeps a config's WatchedFiles fresh from the disk pool, for file systems whose answers the kernel does not
// cache. It does nothing if the config has none.
class FilePoller : Pinned {
 public:
  FilePoller(io::Loop& loop, io::ThreadPool& disk, const config::Config& config);

 private:
  void poll();

  io::Loop& loop_;
  io::ThreadPool& disk_;
  std::shared_ptr<const WatchedFiles> files_;  // a task may outlive the config
  std::string last_warning_;
  io::Task task_;
  Timer timer_{Callback::to<&FilePoller::poll>(this)};
};

}  // namespace proxyd::routing
