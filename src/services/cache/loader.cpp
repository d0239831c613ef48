#include "services/cache/loader.h"

#include <dirent.h>

#include <cerrno>

#include "core/base/text.h"
#include "core/os/random.h"

namespace proxyd::cache {
namespace {

constexpr Duration kTakeoverPause = std::chrono::milliseconds(100);
constexpr size_t kNamesPerBatch = 512;
// An ID has the number of its run above this many bits.
constexpr unsigned kIdBits = 40;

limits::SipKey random_seed() { return {os::random_number(), os::random_number()}; }

struct FolderCloser {
  void operator()(DIR* folder) const { ::closedir(folder); }
};

}  // namespace

struct Loader::OpenJob {
  OpenJob(StateFile state, bool keep_files) : file(std::move(state)), keeps_files(keep_files) {}

  // A state file that is left behind would miss this run's purges.
  void run() {
    opened = keeps_files ? file.open(new_seed, contents) : Error{};
    if (!opened) (void)file.remove();
  }

  StateFile file;
  bool keeps_files;
  limits::SipKey new_seed = random_seed();
  Result<> opened = Error{"out of memory"};
  StateFile::Contents contents;
};

struct Loader::ScanJob {
  struct Found {
    EntryName name;
    uint64_t size;
  };

  void run() {
    for (const EntryName& name : std::exchange(unwanted, {})) EntryFile(folder, name).remove();
    found.clear();
    error = listing || is_at_end ? 0 : open_listing();
    for (size_t count = 0; count < kNamesPerBatch && error == 0 && !is_at_end; ++count) {
      const dirent* entry =
          ::readdir(listing.get());  // NOLINT(concurrency-mt-unsafe): the stream is this job's
      is_at_end = entry == nullptr;
      if (!is_at_end) examine(static_cast<const char*>(entry->d_name));
    }
  }

  int open_listing() {
    os::Fd own = open_in(folder->get(), ".", O_RDONLY | O_DIRECTORY);
    if (own) listing.reset(::fdopendir(own.get()));
    if (!listing) return errno;
    own.release();
    return 0;
  }

  void examine(const char* file) {
    if (file == StateFile::kName) return;
    const std::optional<EntryName> name = EntryName::parse(file);
    struct stat status {};
    if (::fstatat(folder->get(), file, &status, AT_SYMLINK_NOFOLLOW) != 0 || S_ISDIR(status.st_mode)) return;
    if (!name || name->store != store_tag || !S_ISREG(status.st_mode)) {
      ::unlinkat(folder->get(), file, 0);
    } else if (name->id < first_id) {
      found.push_back({*name, static_cast<uint64_t>(status.st_size)});
    }
  }

  os::SharedFd folder;
  uint32_t store_tag;
  uint64_t first_id;
  std::unique_ptr<DIR, FolderCloser> listing;
  std::vector<Found> found;
  std::vector<EntryName> unwanted;
  bool is_at_end = false;
  int error = 0;
};

void Loader::seed_without_folder(Table& table) {
  Journal::unlogged(table.header().seed) = random_seed();
  Journal::atomic(table.header().phase) = Phase::ready;
}

void Loader::step() {
  const Header& header = table_.header();
  if (Journal::atomic(header.phase) == Phase::ready || !disk_.is_current()) return;
  {
    const Table::Transaction transaction(table_);
    if (header.loader != table_.worker() && workers_.is_alive(header.loader))
      return loop_.arm(retry_, kTakeoverPause);
    Journal::unlogged(header.loader) = table_.worker();
  }
  if (Journal::atomic(header.phase) == Phase::unseeded) {
    task_ = disk_.run(std::make_shared<OpenJob>(disk_.state_file(), keeps_files_),
                      [this](const OpenJob& job) { on_opened(job); });
  } else {
    if (!scan_)
      scan_ = std::make_shared<ScanJob>(ScanJob{disk_.folder(), disk_.store_tag(), header.first_id});
    task_ = disk_.run(scan_, [this](ScanJob& job) { on_scanned(job); });
  }
  if (!task_) loop_.arm(retry_, kTakeoverPause);
}

// Nobody reads these fields before the phase changes, so they need no journal.
void Loader::on_opened(const OpenJob& job) {
  if (!job.opened && keeps_files_)
    telemetry::log(telemetry::Level::warn,
                   concat(job.opened.error().message, "; the cache uses memory only"));
  {
    const Table::Transaction transaction(table_);
    Header& header = Journal::unlogged(table_.header());
    header.seed = job.opened ? job.contents.seed : job.new_seed;
    if (job.opened && job.contents.run > 1) header.empty_at = {};
    header.first_id = header.last_id = job.contents.run << kIdBits;
    for (const PurgeRecord& purge : job.contents.purges) {
      if (!job.opened || purge.number == 0) continue;
      header.purges[purge.number % kPurgesKept] = purge;
      header.latest_durable_purge = header.latest_purge = std::max(header.latest_purge, purge.number);
    }
    table_.edit(header.has_disk) = static_cast<bool>(job.opened);
    table_.commit();
    Journal::atomic(header.phase) = Phase::loading;
  }
  step();
}

void Loader::on_scanned(ScanJob& job) {
  if (!disk_.is_current()) return;
  if (is_passing(job.error)) return loop_.arm(retry_, kTakeoverPause);
  if (job.error != 0) disk_.warn("cannot list its folder", job.error);
  {
    const Table::Transaction transaction(table_);
    for (const auto& [name, size] : job.found) {
      if (!index(name, size)) job.unwanted.push_back(name);
      table_.commit();
    }
    if (job.error != 0 || (job.is_at_end && job.unwanted.empty())) {
      Journal::atomic(table_.header().phase) = Phase::ready;
      scan_.reset();
    }
  }
  step();
}

// Returns false if the file should be deleted.
bool Loader::index(const EntryName& name, uint64_t file_size) {
  // An earlier loader may have got this far.
  for (const RecordIndex known : table_.directory.all_of_key(name.key.hash)) {
    if (table_[known].id == name.id) return true;
  }
  const uint64_t units = units_for(file_size, kPageSize);
  if (!table_.make_room(table_.disk, units)) return false;
  const RecordIndex index = table_.add(name.key, name.id, State::complete);
  if (index == 0) return false;
  table_.disk.move(index, Place::probation);
  table_.disk.set_units(index, units);
  if (!table_.supersede(index)) table_.remove(index);
  return true;
}

}  // namespace proxyd::cache
