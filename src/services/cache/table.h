#pragma once

#include <optional>
#include <vector>

#include "services/cache/block_pool.h"
#include "services/cache/directory.h"
#include "services/cache/pin_table.h"
#include "services/cache/tier.h"

namespace proxyd::cache {

// The store's shared memory, and the life of a record in it: from being added, through eviction and
// lingering, to being freed. Everything here needs a Transaction unless it says otherwise.
class Table : Pinned {
 public:
  // Is told what a transaction has left to do. It must not start another.
  class Observer {
   public:
    // Called with the lock still held.
    virtual void on_table_changed() = 0;
    // A record that this worker has pinned has changed.
    virtual void on_pinned_record_changed() = 0;

   protected:
    ~Observer() = default;
  };

  // Holds the lock. It first mends what dead workers have left.
  class Transaction : Pinned {
   public:
    explicit Transaction(Table& table);
    ~Transaction();

   private:
    Table& table_;
    std::optional<ipc::Lock> lock_;
  };

  Table(std::span<std::byte> shared, bool has_disk, const ipc::LocalWorker& local_worker, Observer& observer)
      : layout(shared, has_disk), local_worker_(local_worker), observer_(observer) {}

  // Call it once, before any worker takes the lock.
  void format();

  const Header& header() const { return layout.header; }
  const Record& operator[](RecordIndex index) const { return layout.records[index]; }
  ipc::WorkerId worker() const { return local_worker_.id(); }
  template <class T>
  T& edit(const T& object) {
    return layout.journal.edit(object);
  }
  // Everything must be consistent whenever this is called.
  void commit() { layout.journal.commit(); }
  // Whether the response is still listed, with the same head.
  bool is_current(const Version& version) const {
    return (*this)[version.index].is_listed && Version::of(version.index, (*this)[version.index]) == version;
  }

  // Needs no lock. Whether what has just been copied from the blocks of `snapshot` is right.
  bool has_kept_blocks(RecordIndex index, const Record& snapshot) const;

  // These five evict other records and commit, so call them before making other changes.
  // Returns 0 if no record is free.
  RecordIndex add(const Key& key, uint64_t id, State state);
  // Returns false if what is being filled would take more than half of the tier.
  bool make_room(Tier& tier, uint64_t units);
  // Raises the charge of a record that is being filled in this tier, or is about to be.
  bool reserve(Tier& tier, RecordIndex index, uint64_t units);
  // Adds to one of a record's chains. The record is being filled in memory.
  bool append(RecordIndex index, const Blocks& chain, std::string_view bytes);
  // Removes the earlier responses that a record replaces. Returns false if a later one replaces it instead.
  bool supersede(RecordIndex index);

  // Takes a record out of the directory. It lingers until its last pin is gone.
  void remove(RecordIndex index);
  void drop_from_memory(RecordIndex index);
  void charge_for_blocks(RecordIndex index);
  // Moves a record that was being written in this tier to where it now belongs.
  void settle_in(Tier& tier, RecordIndex index);
  void set_dirty(RecordIndex index, bool is_dirty);

  // Ends a claim or a fill that will give no complete response.
  void abandon(RecordIndex index, State ending);
  // Ends a janitor's work on a file. One that it was still writing or deleting is doomed.
  void disown_file(RecordIndex index);
  void unpin(RecordIndex index) { unpin(index, worker()); }
  // Tells the record's readers that it has changed.
  void notify(RecordIndex index);

  Layout layout;
  Directory directory{layout};
  BlockPool blocks{layout};
  PinTable pins{layout};
  Tier memory{layout, TierId::memory};
  Tier disk{layout, TierId::disk};

 private:
  void let_linger(Tier& tier, RecordIndex index);
  void evict(Tier& tier, RecordIndex index);
  void drop(Tier& tier, RecordIndex index);
  void unpin(RecordIndex index, ipc::WorkerId holder);
  void release_if_unused(RecordIndex index);
  void repair();
  void wake_readers();

  const ipc::LocalWorker& local_worker_;
  Observer& observer_;
  std::vector<ipc::WorkerId> to_wake_;  // once the lock is released
};

}  // namespace proxyd::cache
