#include "services/cache/janitor.h"

#include <cerrno>

namespace proxyd::cache {
namespace {

// Chores that arrive within this time make one batch.
constexpr Duration kGathering = std::chrono::milliseconds(2);
constexpr size_t kMostUnlinks = 128;
constexpr size_t kMostWrites = 64;
constexpr size_t kMostBytes = 512 * kKiB;

std::string text_of(const Table& table, const Blocks& chain) {
  std::string text(chain.size, '\0');
  BlockPool::Cursor cursor;
  table.blocks.read(chain, cursor, 0, text);
  return text;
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
    FileExtent extent;
    EntryFile::Trailer trailer;
    std::optional<std::string> body;  // none if only the trailer is replaced, which needs no ownership
    int error = ENOMEM;
  };

  // Deleting comes first, since the writes may need the room.
  void run() {
    for (const Unlink& unlink : unlinks) unlink.file.remove();
    has_unlinked = true;
    for (Write& write : writes) {
      write.error = write.body ? write.file.append(write.extent, std::array{std::string_view(*write.body)},
                                                   &write.trailer)
                               : write.file.replace_trailer(write.extent, write.trailer);
    }
  }

  std::vector<Unlink> unlinks;
  std::vector<Write> writes;
  bool has_unlinked = false;
};

void Janitor::look_for_chores() {
  const bool has_chores = table_.header().dirty.first != 0 || table_.disk.first_in(Place::doomed) != 0;
  if (has_chores && !is_stopped_ && !is_busy()) loop_.arm(pause_, kGathering);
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
    if (table_.disk.first_in(Place::doomed) == 0) take_writes(*batch);
  }
  if (!batch->unlinks.empty() || !batch->writes.empty())
    task_ = disk_.run(batch, [this](const Batch& done) { finish(done); });
  task_ ? pause_.cancel() : finish(*batch);
}

void Janitor::own(RecordIndex index, Place place) {
  table_.pins.add(index, table_.worker());
  table_.edit(table_[index].owner) = table_.worker();
  table_.disk.move(index, place);
}

void Janitor::take_unlinks(Batch& batch) {
  for (size_t count = 0; count < kMostUnlinks && !table_.pins.is_full(); ++count) {
    const RecordIndex index = table_.disk.first_in(Place::doomed);
    if (index == 0) return;
    own(index, Place::unlinking);
    table_.commit();
    batch.unlinks.push_back({index, disk_.file_of(table_[index])});
  }
}

// A write whose evictions leave files to delete is the batch's last.
void Janitor::take_writes(Batch& batch) {
  size_t bytes = 0;
  for (size_t count = 0; count < kMostWrites && bytes < kMostBytes && !table_.pins.is_full(); ++count) {
    const RecordIndex index = table_.header().dirty.first;
    if (index == 0) return;
    bytes += take_write(index, batch);
    table_.commit();
    take_unlinks(batch);
    if (table_.disk.first_in(Place::doomed) != 0) return;
  }
}

size_t Janitor::take_write(RecordIndex index, Batch& batch) {
  const Record& record = table_[index];
  const Placement& file = record.in(TierId::disk);
  const uint64_t units = units_for(EntryFile::size_for(record.file.size, record.head.size), kPageSize);
  const bool is_new = file.place == Place::none && record.is_whole_in_memory;
  const bool has_room = (is_new || file.is_stored()) &&
                        (units <= file.units || table_.make_room(table_.disk, units - file.units));
  if (!record.is_dirty) return 0;  // making room has evicted it
  table_.set_dirty(index, false);
  // Another janitor is writing an earlier head.
  if (file.place == Place::filling) table_.set_dirty(index, true);
  if (!has_room || (is_new ? table_.pins.is_full() : !file.is_stored())) return 0;
  if (is_new) own(index, Place::filling);
  table_.disk.set_units(index, units);
  const uint64_t purges_checked = std::min(record.purges_checked, table_.header().latest_durable_purge);
  batch.writes.push_back({index,
                          disk_.file_of(record),
                          is_new ? FileExtent() : record.file,
                          {text_of(table_, record.head), purges_checked},
                          is_new ? std::optional(text_of(table_, record.body)) : std::nullopt});
  return size_t{record.head.size} + (is_new ? record.body.size : 0);
}

void Janitor::finish(const Batch& batch) {
  int error = 0;
  {
    const Table::Transaction transaction(table_);
    for (const Batch::Unlink& unlink : batch.unlinks) {
      if (batch.has_unlinked) table_.disk.move(unlink.index, Place::none);
      table_.abandon(unlink.index, State::ended);
      table_.unpin(unlink.index);
      table_.commit();
    }
    for (const Batch::Write& write : batch.writes) {
      if (!write.body) continue;
      if (write.error == 0) {
        table_.edit(table_[write.index].file) = write.extent;
        table_.settle_in(table_.disk, write.index);
        table_.notify(write.index);
      } else if (batch.has_unlinked) {
        error = write.error;
      }
      table_.abandon(write.index, State::ended);
      table_.unpin(write.index);
      table_.commit();
    }
    look_for_chores();
  }
  if (error != 0) disk_.warn("cannot copy a response to disk", error);
  on_batch_();
}

}  // namespace proxyd::cache
