#pragma once

#include <memory>
#include <unordered_map>

#include "core/base/slice.h"
#include "services/cache/disk.h"

namespace proxyd::cache {

enum class Progress : uint8_t { ready, wait, lost };

class Follower;
class PinSet;

// A worker's hold on one record. All its requests for that record share it, so a crowd costs one entry in
// shared memory, one copy of the head and one check of the file. Never destroy one during a Transaction.
class Pin : Pinned, public std::enable_shared_from_this<Pin> {
 public:
  Pin(PinSet& set, std::shared_ptr<void> store, RecordIndex index);
  ~Pin();

  RecordIndex index() const { return index_; }
  Table& table() const;
  Disk& disk() const;
  // The record as it was at the last sync().
  const Record& record() const { return record_; }
  void sync();
  // The same, during a Transaction.
  void sync_locked() { record_ = table()[index_]; }
  // Those that have not lost interest.
  size_t followers() const { return followers_ - bystanders_; }

  // Makes head() available. A body that is on disk is checked first, so that damage is a miss.
  Progress load_head();
  const Slice& head() const { return head_; }
  // Copies from a chain of record(). Returns empty if the blocks have been reused since the last sync().
  Slice copy(const Blocks& chain, BlockPool::Cursor& cursor, uint64_t offset, size_t size) const;
  // Removes the response, whose file could not be read.
  void give_up_file(int error);

 private:
  friend class Follower;
  friend class PinSet;
  struct LoadJob;

  bool has_news() const;
  Progress start_load();
  void on_loaded(const LoadJob& job);
  void promote(const LoadJob& job);
  void call_followers();
  void publish_interest();

  PinSet& set_;
  std::shared_ptr<void> store_;
  RecordIndex index_;
  Record record_;
  Slice head_;
  uint32_t head_version_ = 0;
  uint32_t awaited_changes_ = 0;  // Record::changes, as the longest waiting follower saw it
  size_t followers_ = 0;
  size_t bystanders_ = 0;  // the followers that have lost interest
  bool is_unwanted_ = false;
  bool is_loading_ = false;
  bool has_checked_file_ = false;
  bool is_lost_ = false;
  List<Follower> waiting_;
};

// One request's use of a Pin.
class Follower : public ListNode<> {
 public:
  explicit Follower(Callback on_change) : on_change_(on_change) {}
  ~Follower() { follow(nullptr); }

  void follow(std::shared_ptr<Pin> pin);
  // The callback is called once, when the record differs from Pin::record() or its head has been loaded.
  void await();
  // The client seems to have left, so a fill need not go on for its sake.
  void lose_interest();

  explicit operator bool() const { return pin_ != nullptr; }
  Pin* operator->() const { return pin_.get(); }

 private:
  friend class Pin;

  Callback on_change_;
  std::shared_ptr<Pin> pin_;
  bool is_bystander_ = false;
};

// A worker's pins. It tells their followers of changes, whichever worker made them.
class PinSet : Pinned {
 public:
  PinSet(io::Loop& loop, ipc::LocalWorker& local_worker, Table& table, Disk& disk);

  // Needs a Transaction. Returns null if the store has no room for another pin. The pin keeps `store` alive.
  std::shared_ptr<Pin> pin(RecordIndex index, std::shared_ptr<void> store);
  void check_soon() { loop_.defer(check_); }

  uint64_t largest_body_in_memory = 0;

 private:
  friend class Follower;
  friend class Pin;

  void watch(Pin& pin);
  void check();
  void poll();

  io::Loop& loop_;
  Table& table_;
  Disk& disk_;
  std::unordered_map<RecordIndex, Pin*> pins_;
  std::vector<std::weak_ptr<Pin>> awaited_;
  io::Deferred check_{Callback::to<&PinSet::check>(this)};
  Timer poll_{Callback::to<&PinSet::poll>(this)};
  ipc::WakeListener wake_{Callback::to<&PinSet::check_soon>(this)};
};

inline Table& Pin::table() const { return set_.table_; }
inline Disk& Pin::disk() const { return set_.disk_; }

}  // namespace proxyd::cache
