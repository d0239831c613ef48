#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/os/fd.h"

namespace proxyd::jobs::sqlite {

// Manages a queue's database file, write-ahead log and lock file, always through the folder's descriptor.
// Error messages call the database file "it", and with_path() adds its path.
class StoreFiles {
 public:
  StoreFiles(os::Fd folder, std::string_view queue);

  // Takes the lock, and creates the store if it has never existed. Rejects a file that would be unsafe for
  // SQLite to open.
  Result<> prepare();
  Result<> sync_folder() const;
  // Records in the lock file that the store exists, so that a lost store is not mistaken for a first start.
  Result<> mark_as_created() const;
  std::string path_for_sqlite() const { return path_of(name_); }

  // Records the inode, size and modification time of the database file and the log.
  Result<> record_state();
  // Fails if either file has been deleted or replaced since record_state().
  Result<> check_in_place() const;
  // Also fails if another program has written to either file.
  Result<> check_unmodified() const;

  // True if only the log was deleted. Its pages are then reachable only through SQLite's open descriptor.
  bool lost_log() const;

  Error with_path(const Error& error) const;

 private:
  std::string path_of(std::string_view name) const;
  os::Fd open(const std::string& name, int flags) const;
  std::optional<struct stat> stat_file(const std::string& name) const;
  Result<> lock();
  Result<> create() const;
  Result<> check_header(int file) const;
  bool is_marked_as_created() const;
  bool log_holds_data() const;
  Result<> rewrite_log() const;
  Error set_log_aside() const;

  os::Fd folder_;
  os::Fd lock_;
  std::string name_;
  std::string log_name_;
  std::string lock_name_;
  struct stat file_seen_ {};
  struct stat log_seen_ {};
};

// Fails unless this release can open that version of the format.
Result<> check_version(int64_t version);

}  // namespace proxyd::jobs::sqlite
