#pragma once

#include "services/cache/disk.h"

namespace proxyd::cache {

// Opens a store: it reads the state file, and then indexes the folder, while requests are already served. One
// worker's loader does it, and another takes over if that worker goes.
class Loader : Pinned {
 public:
  // A store that does not `keep_files` empties its folder.
  Loader(io::Loop& loop, const ipc::WorkerTable& workers, Table& table, Disk& disk, bool keep_files)
      : loop_(loop), workers_(workers), table_(table), disk_(disk), keeps_files_(keep_files) {}

  // Makes a store that has no folder ready. Call it only while formatting.
  static void seed_without_folder(Table& table);

  void start() { step(); }

 private:
  struct OpenJob;
  struct ScanJob;

  void step();
  void on_opened(const OpenJob& job);
  void on_scanned(ScanJob& job);
  bool index(const EntryName& name, uint64_t file_size);

  io::Loop& loop_;
  const ipc::WorkerTable& workers_;
  Table& table_;
  Disk& disk_;
  bool keeps_files_;
  std::shared_ptr<ScanJob> scan_;
  io::Task task_;
  Timer retry_{Callback::to<&Loader::step>(this)};
};

}  // namespace proxyd::cache
