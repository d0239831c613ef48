#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/base/callback.h"
#include "core/base/chain.h"
#include "core/os/client_key.h"
#include "services/spool/disk_claim.h"
#include "services/spool/spool_store.h"

namespace proxyd::spool {

// Buffers one body between its producer and its consumer. The newest bytes are in pooled blocks, and the rest
// are in an unlinked file that the disk pool reads and writes. A byte leaves memory only once it is on disk,
// so a failed write loses nothing.
class Spool final : Pinned, DiskUser, public Pooled {
 public:
  enum class Use : uint8_t {
    download,  // frees what has been read; its producer can wait, so it gets only part of the disk budget
    upload,    // keeps everything, for rewind()
  };

  // The loop calls `on_change` after disk work, which may have changed the result of any method below.
  Spool(SpoolStore& store, Use use, Callback on_change);
  ~Spool();

  // Always succeeds; the producer should pause while !has_room().
  void append(Slice bytes);
  bool has_room() const;
  void charge_to(const SpoolCharge& charge) { charge_ = charge; }
  const SpoolCharge& charge() const override { return charge_; }
  ClientKey client_key() const { return os::key_of(charge_.client); }
  void set_on_change(Callback on_change) { on_change_ = on_change; }
  // Stops keeping bytes that have been read, which rules out rewind(). unread() must be 0.
  void discard_read_bytes();
  bool can_rewind() const { return keeps_all_; }
  // Exempts the spool's file from eviction.
  void forbid_eviction();
  // Never use the disk from here on.
  void keep_in_memory() { may_spill_ = false; }
  bool may_spill() const { return may_spill_ && write_error() == 0; }
  // Starts writing to disk if the spool holds more than the memory budget allows. append() calls this itself.
  void spill();

  // Returns up to `most` bytes. An empty result while unread() is not 0 means that the bytes are being read
  // from disk.
  Slice read(size_t most);
  void rewind();

  uint64_t size() const { return memory_start_ + memory_.size(); }
  uint64_t unread() const { return size() - position_; }
  size_t bytes_in_memory() const { return memory_.size(); }
  uint64_t bytes_on_disk() const;

  // An errno, or a reason from disk_claim.h. Spilling stops until the spool has freed part of its file, which
  // happens only if it discards what is read. A download also retries every second.
  int write_error() const;
  // An errno, or kEvicted. The rest of the body is lost.
  int read_error() const;

 private:
  struct Overflow;

  Need need() const override;
  void evict() override;

  size_t memory_limit() const;
  Slice read_memory(size_t most);
  Slice read_disk(size_t most);
  bool claim_disk(uint64_t size);
  void on_written(uint64_t start, uint64_t size, int error);
  std::optional<Duration> try_to_recover(int error);
  void free_read_bytes();
  void on_freed(uint64_t end);
  void give_up_writing();
  void give_up_reading();
  void try_again();
  void stop_writing(int error);
  void resume_writing();
  void close_file_if_read();

  SpoolStore& store_;
  Callback on_change_;
  Use use_;
  bool keeps_all_ = use_ == Use::upload;
  bool may_spill_ = true;
  bool is_protected_ = false;
  SpoolCharge charge_;
  Chain memory_;
  uint64_t memory_start_ = 0;  // all unread bytes before this offset are on disk
  uint64_t position_ = 0;
  std::unique_ptr<Overflow> overflow_;
};

}  // namespace proxyd::spool
