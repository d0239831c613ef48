#pragma once

#include "services/cache/disk.h"

namespace proxyd::cache {

// Brings the folder in line with the table, in the background: it deletes the files of removed responses, and
// writes those that are only in memory. Each worker has one, and any of them may do any chore.
class Janitor : Pinned {
 public:
  // `on_batch` is called after each batch of chores.
  Janitor(io::Loop& loop, Table& table, Disk& disk, Callback on_batch)
      : loop_(loop), table_(table), disk_(disk), on_batch_(on_batch) {}

  // These two need a Transaction.
  void look_for_chores();
  void approach_disk_limit();
  // Takes no more chores.
  void stop();
  bool is_busy() const { return task_ || pause_.armed(); }

 private:
  struct Batch;

  void run();
  void take_unlinks(Batch& batch);
  void take_writes(Batch& batch);
  void take_dirty(RecordIndex index, Batch& batch);
  void take_new_file(RecordIndex index, Batch& batch);
  void take_new_head(RecordIndex index, Batch& batch);
  void own(RecordIndex index);
  void disown(RecordIndex index);
  void finish(const Batch& batch);

  io::Loop& loop_;
  Table& table_;
  Disk& disk_;
  Callback on_batch_;
  bool is_stopped_ = false;
  io::Task task_;
  Timer pause_{Callback::to<&Janitor::run>(this)};
};

}  // namespace proxyd::cache
