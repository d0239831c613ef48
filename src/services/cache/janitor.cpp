#include "services/cache/janitor.h"

#include <cerrno>

#include "core/base/arithmetic.h"

namespace proxyd::cache {
namespace {

// Chores that arrive within this time make one batch.
constexpr Duration kGathering = std::chrono::milliseconds(2);
constexpr size_t kMostUnlinks = 128;
constexpr size_t kMostWrites = 64;
constexpr size_t kMostBytes = 512 * kKiB;
constexpr uint64_t kPagesPerStep = 64 * kMiB / kPageSize;

std::string text_of(const Table& table, const Blocks& chain) {
  std::string text(chain.size, '\0');
  BlockPool::Cursor cursor;
  table.blocks.read(chain, cursor, 0, text);
  return text;
}

// A purge that a crash could lose may have its number given to another.
EntryFile::Trailer trailer_of(const Table& table, const Record& record) {
  return {text_of(table, record.head), std::min(record.purges_checked, table.header().latest_durable_purge)};
}

uint64_t pages_of(const Record& record) {
  return units_for(EntryFile::size_for(record.file.size, record.head.size), kPageSize);
}

}  // namespace

struct Janitor::Batch {
  struct Unlink {
    RecordIndex index;
    EntryFile file;
  };
  struct Write {
    RecordIndex index;
    EntryFile file;
    EntryFile::Trailer trailer;
    std::string body;
    FileExtent extent;
    int error = ENOMEM;
  };
  // It makes no file, so it needs no ownership of the record.
  struct Change {
    EntryFile file;
    FileExtent extent;
    std::optional<EntryFile::Trailer> trailer;  // none to spoil the file
  };

  bool empty() const { return unlinks.empty() && writes.empty() && changes.empty(); }

  // Deleting comes first, since the writes may need the room.
  void run() {
    for (const Unlink& unlink : unlinks) unlink.file.remove();
    has_run = true;
    for (const Change& change : changes) {
      if (change.trailer) change.file.replace_trailer(change.extent, *change.trailer);
      if (!change.trailer) change.file.spoil(change.extent);
    }
    for (Write& write : writes)
      write.error = write.file.append(write.extent, std::array{std::string_view(write.body)}, &write.trailer);
  }

  std::vector<Unlink> unlinks;
  std::vector<Write> writes;
  std::vector<Change> changes;
  size_t bytes = 0;
  bool has_run = false;
};

void Janitor::look_for_chores() {
  const Header& header = table_.header();
  const bool has_chores = header.dirty.first != 0 || table_.disk.first_in(Place::doomed) != 0 ||
                          (table_.disk.limit() > header.wanted_disk_limit && disk_.is_current());
  if (has_chores && !is_stopped_ && !is_busy()) loop_.arm(pause_, kGathering);
}

// A lower limit takes effect in steps, so that no one holds the lock while a large store is evicted.
void Janitor::approach_disk_limit() {
  const uint64_t wanted = table_.header().wanted_disk_limit;
  if (table_.disk.limit() == wanted || !disk_.is_current()) return;
  table_.disk.set_limit(
      std::max(wanted, subtract_or_zero(std::min(table_.disk.limit(), table_.disk.used()), kPagesPerStep)));
  table_.make_room(table_.disk, 0);
}

void Janitor::stop() {
  is_stopped_ = true;
  pause_.cancel();
}

void Janitor::run() {
  const auto batch = std::make_shared<Batch>();
  {
    const Table::Transaction transaction(table_);
    take_unlinks(*batch);
    if (table_.disk.first_in(Place::doomed) == 0) approach_disk_limit();
    if (table_.disk.first_in(Place::doomed) == 0) take_writes(*batch);
  }
  if (!batch->empty()) task_ = disk_.run(batch, [this](const Batch& done) { finish(done); });
  if (!task_) return finish(*batch);
  pause_.cancel();
}

void Janitor::own(RecordIndex index) {
  table_.pins.add(index, table_.worker());
  table_.edit(table_[index].owner) = table_.worker();
}

void Janitor::disown(RecordIndex index) {
  table_.disown_file(index);
  table_.unpin(index);
  table_.commit();
}

void Janitor::take_unlinks(Batch& batch) {
  for (size_t count = 0; count < kMostUnlinks && !table_.pins.is_full(); ++count) {
    const RecordIndex index = table_.disk.first_in(Place::doomed);
    if (index == 0) return;
    own(index);
    table_.disk.move(index, Place::unlinking);
    table_.commit();
    batch.unlinks.push_back({index, disk_.file_of(table_[index])});
  }
}

// A write whose evictions leave files to delete is the batch's last.
void Janitor::take_writes(Batch& batch) {
  for (size_t count = 0; count < kMostWrites && batch.bytes < kMostBytes && !table_.pins.is_full(); ++count) {
    const RecordIndex index = table_.header().dirty.first;
    if (index == 0) return;
    take_dirty(index, batch);
    table_.commit();
    take_unlinks(batch);
    if (table_.disk.first_in(Place::doomed) != 0) return;
  }
}

void Janitor::take_dirty(RecordIndex index, Batch& batch) {
  const Record& record = table_[index];
  const Placement& file = record.in(TierId::disk);
  if (file.place == Place::lingering) {
    batch.changes.push_back({disk_.file_of(record), record.file, {}});
  } else if (!disk_.is_current()) {
    return table_.set_dirty(index, false);
  } else if (file.place == Place::none && record.is_whole_in_memory) {
    take_new_file(index, batch);
  } else if (file.is_stored()) {
    take_new_head(index, batch);
  }
  table_.set_dirty(index, false);
  // While another janitor writes an earlier head, this one waits at the back of the queue.
  if (file.place == Place::filling && record.owner != table_.worker()) table_.set_dirty(index, true);
}

void Janitor::take_new_file(RecordIndex index, Batch& batch) {
  const Record& record = table_[index];
  if (!table_.reserve(table_.disk, index, pages_of(record))) return;
  own(index);
  batch.writes.push_back(
      {index, disk_.file_of(record), trailer_of(table_, record), text_of(table_, record.body)});
  batch.bytes += size_t{record.head.size} + record.body.size;
}

// Making room for a longer head may evict the file itself.
void Janitor::take_new_head(RecordIndex index, Batch& batch) {
  const Record& record = table_[index];
  const Placement& file = record.in(TierId::disk);
  if (!table_.make_room(table_.disk, subtract_or_zero(pages_of(record), file.units)) || !file.is_stored())
    return;
  // The file keeps its size if it is never rewritten.
  table_.disk.set_units(index, std::max<uint64_t>(file.units, pages_of(record)));
  batch.changes.push_back({disk_.file_of(record), record.file, trailer_of(table_, record)});
  batch.bytes += record.head.size;
}

void Janitor::finish(const Batch& batch) {
  int error = 0;
  {
    const Table::Transaction transaction(table_);
    for (const Batch::Unlink& unlink : batch.unlinks) {
      if (batch.has_run) table_.disk.move(unlink.index, Place::none);
      disown(unlink.index);
    }
    for (const Batch::Write& write : batch.writes) {
      if (write.error == 0 && disk_.is_current()) {
        table_.edit(table_[write.index].file) = write.extent;
        table_.settle_in(table_.disk, write.index);
        table_.notify(write.index);
      } else if (batch.has_run) {
        error = write.error;
      }
      disown(write.index);
    }
    look_for_chores();
  }
  if (error != 0) disk_.warn("cannot copy a response to disk", error);
  on_batch_();
}

}  // namespace proxyd::cache
