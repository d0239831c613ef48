#pragma once

#include <string_view>

#include "core/base/result.h"
#include "core/os/shared_fd.h"
#include "services/cache/purge.h"

namespace proxyd::cache {

// The file that makes a folder of entries a store: it has the format, the seed of the hashes, and the latest
// purges. Without it the entries cannot be trusted, so the store starts empty. Its size never changes, so a
// full disk does not stop a purge. Every call blocks.
class StateFile {
 public:
  static constexpr std::string_view kName = "state";
  // Raise this whenever a file, a key or a stored head changes its form or its meaning.
  static constexpr uint32_t kFormat = 1;

  struct Contents {
    limits::SipKey seed{};
    uint64_t run = 0;  // how many times the store has been opened
    PurgeRing purges;
  };
  enum class Durability : bool { eventual, now };

  explicit StateFile(os::SharedFd folder) : folder_(std::move(folder)) {}

  static uint64_t size();

  // Starts another run. If the file is missing, damaged or of another format, it is made anew with
  // `new_seed`.
  Result<> open(const limits::SipKey& new_seed, Contents& contents) const;
  // If the purge cannot be written, the file is removed instead.
  Result<> record(const PurgeRecord& purge, Durability durability) const;
  Result<> remove() const;

 private:
  os::SharedFd folder_;
};

}  // namespace proxyd::cache
