#pragma once

#include <vector>

#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "core/os/fd.h"

namespace proxyd::spool {

// How long to wait before resubmitting work to a full disk pool.
inline constexpr Duration kFullPoolPause = std::chrono::milliseconds(10);

// Closes files on the disk pool, since close() can block: on a network file system, or while it frees the
// space of an unlinked file.
class FileCloser : Pinned {
 public:
  FileCloser(io::Loop& loop, io::ThreadPool& pool) : loop_(loop), pool_(pool) {}

  void close_later(os::Fd file);

 private:
  void close_files();

  io::Loop& loop_;
  io::ThreadPool& pool_;
  std::vector<os::Fd> files_;
  Timer timer_{Callback::to<&FileCloser::close_files>(this)};
};

}  // namespace proxyd::spool
