#include "handlers/jobs/sqlite/files.h"

#include <endian.h>
#include <sys/file.h>

#include <array>
#include <climits>
#include <cstring>
#include <vector>

#include "core/base/text.h"
#include "handlers/jobs/sqlite/database.h"
#include "handlers/jobs/sqlite/schema.h"
#include "handlers/jobs/store.h"

namespace proxyd::jobs::sqlite {
namespace {

constexpr mode_t kPrivate = 0600;

// The header of a SQLite database file.
struct Header {
  static constexpr size_t kUserVersionAt = 60;
  static constexpr size_t kApplicationIdAt = 68;

  bool is_sqlite() const {
    return std::string_view(bytes.data(), bytes.size()).starts_with("SQLite format 3");
  }
  uint32_t number_at(size_t offset) const {
    uint32_t number = 0;
    std::memcpy(&number, &bytes[offset], sizeof number);
    return be32toh(number);
  }

  std::array<char, 100> bytes{};
};

bool same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool same_contents(const struct stat& a, const struct stat& b) {
  return a.st_size == b.st_size && a.st_mtim.tv_sec == b.st_mtim.tv_sec &&
         a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

Result<> write_empty_store(const std::string& path) {
  Database database(path);
  // No other process sees this file until it is complete, so it needs no journal yet.
  database.execute_script(concat("PRAGMA page_size = ", kPageSize,
                                 "; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                                 "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = ",
                                 kApplicationId, "; PRAGMA user_version = ", kFormatVersion, ";", kSchema,
                                 kSchemaAdditions, "COMMIT; PRAGMA journal_mode = WAL"));
  if (database.failure()) return *database.failure();
  return {};
}

}  // namespace

Result<> check_version(int64_t version) {
  if (version < 1) return Error{"it is damaged: it has no format version", EIO};
  if (version <= kFormatVersion) return {};
  return Error{concat("it has format version ", version, ", which is newer than this release's version ",
                      kFormatVersion, "; run the release that wrote it"),
               ENOTSUP};
}

StoreFiles::StoreFiles(os::Fd folder, std::string_view queue)
    : folder_(std::move(folder)),
      name_(concat(queue, ".sqlite")),
      log_name_(concat(name_, "-wal")),
      lock_name_(concat(queue, ".lock")) {}

Result<> StoreFiles::prepare() {
  if (auto locked = lock(); !locked) return locked;
  // Closing any descriptor of the file drops SQLite's POSIX locks, so this one is closed before SQLite opens
  // the file.
  const os::Fd file = open(name_, O_RDWR);
  if (!file) return errno == ENOENT ? create() : system_error("cannot open it", errno);
  if (auto valid = check_header(file.get()); !valid) return valid;
  // A file restored from a backup may be readable by others. SQLite gives the log the same mode.
  if (fchmod(file.get(), kPrivate) != 0) return system_error("cannot make it private", errno);
  return log_holds_data() ? rewrite_log() : Result<>();
}

Result<> StoreFiles::sync_folder() const {
  if (fsync(folder_.get()) != 0) return system_error("cannot sync its folder", errno);
  return {};
}

Result<> StoreFiles::mark_as_created() const {
  if (is_marked_as_created()) return {};
  const std::string mark = concat(name_, " has been made\n");
  if (pwrite(lock_.get(), mark.data(), mark.size(), 0) < 0 || fdatasync(lock_.get()) != 0)
    return system_error(concat("cannot write ", lock_name_), errno);
  return {};
}

Result<> StoreFiles::record_state() {
  const auto file = stat_file(name_);
  const auto log = stat_file(log_name_);
  if (!file || !log) return Error{"it or its log was deleted while in use", ENOENT};
  file_seen_ = *file;
  log_seen_ = *log;
  return {};
}

Result<> StoreFiles::check_in_place() const {
  const auto file = stat_file(name_);
  if (!file) return Error{"it was deleted while in use", ENOENT};
  const auto log = stat_file(log_name_);
  const bool log_in_place = log && same_file(*log, log_seen_);
  if (!same_file(*file, file_seen_)) {
    return log_in_place ? set_log_aside() : Error{"it was replaced while in use", ESTALE};
  }
  if (!log_in_place) return Error{concat(log_name_, " was deleted or replaced while in use"), ESTALE};
  return {};
}

Result<> StoreFiles::check_unmodified() const {
  if (auto in_place = check_in_place(); !in_place) return in_place;
  const auto file = stat_file(name_);
  const auto log = stat_file(log_name_);
  if (file && log && same_contents(*file, file_seen_) && same_contents(*log, log_seen_)) return {};
  return Error{"another program wrote to it while it was in use", ESTALE};
}

bool StoreFiles::lost_log() const {
  const auto file = stat_file(name_);
  return file && same_file(*file, file_seen_) && same_contents(*file, file_seen_) && !stat_file(log_name_);
}

Error StoreFiles::with_path(const Error& error) const {
  std::array<char, PATH_MAX> folder{};
  const bool known =
      readlink(concat("/proc/self/fd/", folder_.get()).c_str(), folder.data(), PATH_MAX - 1) > 0;
  return {concat(known ? concat(std::string_view(folder.data()), "/") : "", name_, ": ", error.message),
          error.code};
}

std::string StoreFiles::path_of(std::string_view name) const {
  return concat("/proc/self/fd/", folder_.get(), "/", name);
}

os::Fd StoreFiles::open(const std::string& name, int flags) const {
  return os::Fd(openat(folder_.get(), name.c_str(), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, kPrivate));
}

std::optional<struct stat> StoreFiles::stat_file(const std::string& name) const {
  struct stat status {};
  if (fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status;
}

Result<> StoreFiles::lock() {
  lock_ = open(lock_name_, O_RDWR | O_CREAT);
  if (!lock_) return system_error(concat("cannot open ", lock_name_), errno);
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) return {};
  if (errno == EWOULDBLOCK) return Error{"another process has it open", EWOULDBLOCK};
  return system_error(concat("cannot lock ", lock_name_), errno);
}

// The file is renamed into place only when complete, so an incomplete file under the real name means damage.
Result<> StoreFiles::create() const {
  if (log_holds_data()) {
    return Error{
        concat("it is missing, but ", log_name_, " holds some of its jobs; put it back, or delete that and ",
               lock_name_, " to start empty"),
        ENOENT};
  }
  if (is_marked_as_created())
    return Error{concat("it is missing; put it back, or delete ", lock_name_, " to start empty"), ENOENT};
  const std::string draft_name = concat(name_, ".new");
  unlinkat(folder_.get(), draft_name.c_str(), 0);
  const os::Fd draft = open(draft_name, O_RDWR | O_CREAT | O_EXCL);
  if (!draft) return system_error("cannot make it", errno);
  if (auto written = write_empty_store(path_of(draft_name)); !written) return written;
  if (fsync(draft.get()) != 0) return system_error("cannot sync it to the disk", errno);
  if (renameat(folder_.get(), draft_name.c_str(), folder_.get(), name_.c_str()) != 0) {
    return system_error("cannot make it", errno);
  }
  return {};
}

// The header is checked here because SQLite treats an empty file as a new database, and deletes its log.
Result<> StoreFiles::check_header(int file) const {
  Header header;
  struct stat status {};
  if (fstat(file, &status) != 0 || pread(file, header.bytes.data(), header.bytes.size(), 0) < 0) {
    return system_error("cannot read it", errno);
  }
  if (status.st_size == 0) return Error{"it is damaged: it is empty", EIO};
  if (!header.is_sqlite()) return Error{"it is damaged, or not a SQLite file", EIO};
  if (header.number_at(Header::kApplicationIdAt) != kApplicationId) {
    return Error{"it is damaged, or not a job store", EIO};
  }
  if (auto known = check_version(header.number_at(Header::kUserVersionAt)); !known) return known;
  // A checkpoint that filled the disk may have written part of a page, but the log then still has the whole
  // page.
  if (status.st_size % kPageSize != 0 && !log_holds_data())
    return Error{"it is damaged: it is cut short", EIO};
  return {};
}

bool StoreFiles::is_marked_as_created() const {
  const auto lock = stat_file(lock_name_);
  return lock && lock->st_size > 0;
}

bool StoreFiles::log_holds_data() const {
  const auto log = stat_file(log_name_);
  return log && log->st_size > 0;
}

// After a failed sync, Linux may mark unwritten pages as clean. SQLite would read them as commits and chain
// later commits to them, and a power cut would lose them all. Rewriting the log makes those pages dirty
// again.
Result<> StoreFiles::rewrite_log() const {
  const os::Fd log = open(log_name_, O_RDWR);
  if (!log || fchmod(log.get(), kPrivate) != 0) return system_error(concat("cannot open ", log_name_), errno);
  std::vector<char> piece(64 * kKiB);
  for (off_t offset = 0;;) {
    const ssize_t got = pread(log.get(), piece.data(), piece.size(), offset);
    if (got == 0) break;
    const ssize_t put = got < 0 ? got : pwrite(log.get(), piece.data(), got, offset);
    if (put <= 0) return system_error(concat("cannot rewrite ", log_name_), errno);
    offset += put;
  }
  if (fdatasync(log.get()) != 0) return system_error("cannot sync it to the disk", errno);
  return {};
}

// Renames the log, or the next open would apply it to the replacement database and corrupt that.
Error StoreFiles::set_log_aside() const {
  const std::string aside = concat(log_name_, ".old");
  if (renameat(folder_.get(), log_name_.c_str(), folder_.get(), aside.c_str()) != 0) {
    return system_error(concat("it was replaced while in use; cannot move ", log_name_, " away"), errno);
  }
  return {concat("it was replaced while in use; the former file's log is now ", aside), ESTALE};
}

}  // namespace proxyd::jobs::sqlite
