#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/os/fd.h"

namespace proxyd::jobs::sqlite {

// A queue's file, its write-ahead log and its lock, reached only through the folder's descriptor.
// Errors speak of the store as "it"; see `named`.
class Files {
 public:
  Files(os::Fd folder, std::string_view queue);

  // Takes the lock, and makes the store if there never was one. Refuses a file that SQLite should not see.
  Result<> prepare();
  Result<> sync_folder() const;
  // Notes in the lock file that the store exists, so that its loss is not taken for a first start.
  Result<> mark_as_made() const;
  std::string path_for_sqlite() const { return path_of(name_); }

  // Notes which files are the store's, and how the store left them.
  Result<> remember();
  // Fails if either has been deleted or replaced.
  Result<> check_in_place() const;
  // Fails also if something else has written to them since `remember`.
  Result<> check_untouched() const;

  // Whether only the log has gone. Its pages are then nowhere but behind SQLite's descriptor.
  bool lost_log() const;

  Error named(const Error& error) const;

 private:
  std::string path_of(std::string_view name) const;
  os::Fd open(const std::string& name, int flags) const;
  std::optional<struct stat> look_at(const std::string& name) const;
  Result<> lock();
  Result<> create() const;
  Result<> check_header(int file) const;
  bool is_marked_as_made() const;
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
