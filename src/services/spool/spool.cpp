#include "services/spool/spool.h"

#include <algorithm>
#include <cerrno>
#include <vector>

#include "services/spool/disk_task.h"

namespace proxyd::spool {
namespace {

constexpr size_t kLargestInMemory = config::kLargestBodyInMemory;
// Once a body is on disk, memory only gathers the next write.
constexpr size_t kWriteSize = 128 * kKiB;
constexpr size_t kMostPiecesInWrite = 512;
// Bytes that have been read are returned to the file system in multiples of this.
constexpr uint64_t kHoleSize = kMiB;
// How long to wait for another process to make room or reopen the folder. A hung worker is killed well within
// this time.
constexpr Duration kRecoveryTimeout = std::chrono::seconds(10);
// A file system takes a while to free a closed file's space.
constexpr Duration kFullDevicePause = std::chrono::milliseconds(100);
// A download that is not spooled holds its backend's slot, so it retries after a refusal.
constexpr Duration kPauseAfterRefusal = std::chrono::seconds(1);

}  // namespace

// The spool's file and the state of its disk work. It exists only once the spool has spilled.
struct Spool::Overflow {
  explicit Overflow(Spool& spool)
      : file(spool.store_.make_file()),
        claim(spool.store_.disk(), spool, spool.use_ == Use::download),
        writing(spool.store_, Callback::to<&Spool::give_up_writing>(&spool)),
        reading(spool.store_, Callback::to<&Spool::give_up_reading>(&spool)),
        retry(Callback::to<&Spool::try_again>(&spool)),
        resumption(Callback::to<&Spool::resume_writing>(&spool)) {
    if (spool.is_protected_) claim.forbid_eviction();
  }

  // False once writes have been blocked for too long.
  bool may_wait(Instant now) {
    if (!blocked_since) blocked_since = now;
    return now - *blocked_since < kRecoveryTimeout;
  }

  std::shared_ptr<SpoolFile> file;
  DiskClaim claim;          // covers `freed` to `written`, plus the next write
  uint64_t file_start = 0;  // the position in the body of the file's offset 0
  uint64_t freed = 0;       // the file is a hole up to this offset
  uint64_t written = 0;     // the file's end
  bool can_punch = true;    // not every file system makes holes
  bool asked_for_folder = false;
  std::optional<Instant> blocked_since;
  DiskTask writing;
  DiskTask reading;
  io::Task punching;
  Slice loaded;  // the bytes at position_
  Timer retry;
  Timer resumption;
  int write_error = 0;
  int read_error = 0;
};

Spool::Spool(SpoolStore& store, Use use, Callback on_change)
    : store_(store), on_change_(on_change), use_(use) {}

Spool::~Spool() = default;

int Spool::write_error() const { return overflow_ ? overflow_->write_error : 0; }
int Spool::read_error() const { return overflow_ ? overflow_->read_error : 0; }

uint64_t Spool::bytes_on_disk() const { return overflow_ ? overflow_->claim.size() : 0; }

void Spool::forbid_eviction() {
  is_protected_ = true;
  if (overflow_) overflow_->claim.forbid_eviction();
}

void Spool::append(Slice bytes) {
  memory_.append(std::move(bytes));
  spill();
}

bool Spool::has_room() const {
  if (!may_spill_) return unread() == 0;
  if (!overflow_) return true;
  const bool spilling = overflow_->writing || overflow_->retry.armed() || overflow_->write_error != 0;
  return !spilling || memory_.size() <= (store_.memory().is_tight() ? 0 : kLargestInMemory);
}

size_t Spool::memory_limit() const {
  if (store_.memory().is_tight()) return MemoryBudget::kMinSpoolMemory;
  return overflow_ ? kWriteSize : kLargestInMemory;
}

Slice Spool::read(size_t most) {
  if (unread() == 0 || read_error() != 0) return {};
  Slice bytes = position_ < memory_start_ ? read_disk(most) : read_memory(most);
  position_ += bytes.size();
  close_file_if_read();
  if (overflow_ && !keeps_all_) free_read_bytes();
  return bytes;
}

void Spool::discard_read_bytes() {
  PROXYD_CHECK(unread() == 0);
  keeps_all_ = false;
  memory_.drop_front(memory_.size());
  memory_start_ = position_;
  close_file_if_read();
}

void Spool::rewind() {
  PROXYD_CHECK(keeps_all_);
  position_ = 0;
  if (!overflow_) return;
  overflow_->reading.cancel();
  overflow_->loaded = {};
}

Slice Spool::read_memory(size_t most) {
  if (keeps_all_) return memory_.slice_at(position_ - memory_start_, most);
  Slice bytes = memory_.take_front(most);
  memory_start_ += bytes.size();
  return bytes;
}

Slice Spool::read_disk(size_t most) {
  Overflow& disk = *overflow_;
  if (!disk.loaded.empty()) return disk.loaded.take_front(most);
  if (disk.reading) return {};
  struct Read {
    Slice bytes;
    std::span<char> room;
    int error = 0;
  };
  const size_t size = std::min<uint64_t>({most, memory_start_ - position_, store_.memory().piece_size()});
  auto transfer = std::make_shared<Read>(Read{Slice::with_room(size)});
  transfer->room = transfer->bytes.spare().first(size);
  disk.reading.submit(
      [transfer, file = disk.file, offset = position_ - disk.file_start] {
        transfer->error = file->read(offset, transfer->room);
      },
      [this, transfer](const std::exception_ptr& thrown) {
        overflow_->read_error = thrown ? ENOMEM : transfer->error;
        transfer->bytes.grow(transfer->room.size());
        if (overflow_->read_error == 0) overflow_->loaded = std::move(transfer->bytes);
        on_change_();
      },
      client_key());
  if (!disk.reading) store_.loop().arm(disk.retry, kFullPoolPause);
  return {};
}

void Spool::spill() {
  if (!may_spill_ || memory_.size() <= memory_limit()) return;
  if (!overflow_) overflow_ = std::make_unique<Overflow>(*this);
  Overflow& disk = *overflow_;
  if (disk.writing || disk.retry.armed() || disk.write_error != 0) return;
  if (disk.asked_for_folder && store_.folder().is_being_renewed() && disk.may_wait(store_.loop().now()))
    return store_.loop().arm(disk.retry, kFullPoolPause);
  struct Write {
    std::vector<Slice> pieces;
    int error = 0;
  };
  auto transfer = std::make_shared<Write>();
  size_t size = 0;
  while (size < memory_.size() && transfer->pieces.size() < kMostPiecesInWrite) {
    size += transfer->pieces.emplace_back(memory_.slice_at(size, memory_.size())).size();
  }
  if (!claim_disk(size)) return;
  // The file has no gaps: bytes that were read straight from memory take no space in it.
  disk.file_start = memory_start_ - disk.written;
  disk.writing.submit(
      [transfer, file = disk.file, folder = store_.folder().fd(), offset = disk.written] {
        transfer->error = file->write(folder, offset, transfer->pieces);
      },
      [this, transfer, start = memory_start_, size](const std::exception_ptr& thrown) {
        transfer->pieces.clear();
        on_written(start, size, thrown ? ENOMEM : transfer->error);
      },
      client_key());
  if (!disk.writing) store_.loop().arm(disk.retry, kFullPoolPause);
}

// False if the write is refused, or has to wait.
bool Spool::claim_disk(uint64_t size) {
  Overflow& disk = *overflow_;
  const uint64_t needed = disk.written - disk.freed + size;
  if (needed <= disk.claim.size()) return true;
  const uint64_t more = needed - disk.claim.size();
  const int refusal = disk.claim.grow(more);
  if (refusal == 0) return true;
  const bool may_get_room = (refusal != kFarEnoughAhead && store_.free_disk(*this, refusal)) ||
                            (refusal == kOverBudget && use_ == Use::upload &&
                             disk.may_wait(store_.loop().now()) && disk.claim.wait_for_budget(more));
  if (may_get_room) {
    store_.loop().arm(disk.retry, kFullPoolPause);
  } else {
    stop_writing(refusal);
  }
  return false;
}

void Spool::on_written(uint64_t start, uint64_t size, int error) {
  Overflow& disk = *overflow_;
  if (error == 0) {
    disk.written += size;
    disk.blocked_since.reset();
    // The reader may have taken some of these bytes from memory meanwhile.
    if (const uint64_t end = start + size; end > memory_start_) {
      memory_.drop_front(end - memory_start_);
      memory_start_ = end;
    }
  } else if (const std::optional<Duration> pause = try_to_recover(error)) {
    return store_.loop().arm(disk.retry, *pause);
  }
  if (error != 0) stop_writing(error);
  close_file_if_read();
  spill();
  on_change_();
}

// Tries to remove the cause of a failed write. Returns when to retry, or nothing if that is pointless.
std::optional<Duration> Spool::try_to_recover(int error) {
  Overflow& disk = *overflow_;
  bool may_recover = false;
  if (error == ENOSPC || error == EDQUOT) {
    may_recover = use_ == Use::upload && disk.may_wait(store_.loop().now()) && disk.claim.wait_for_device();
    return may_recover ? std::optional(kFullDevicePause) : std::nullopt;
  }
  if (error == EMFILE) {
    may_recover = store_.free_descriptors(client_key());
  } else if (!disk.file->exists() && !std::exchange(disk.asked_for_folder, true)) {
    may_recover = store_.folder().renew();
  }
  return may_recover ? std::optional(kFullPoolPause) : std::nullopt;
}

// Punches a hole over the bytes that have been read. The claim shrinks only once the space is really free. If
// the pool is full, the next read tries again.
void Spool::free_read_bytes() {
  Overflow& disk = *overflow_;
  const uint64_t end = std::min(position_ - disk.file_start, disk.written) / kHoleSize * kHoleSize;
  if (end <= disk.freed || disk.punching || !disk.can_punch) return;
  auto error = std::make_shared<int>();
  disk.punching = store_.pool().submit(
      [error, file = disk.file, start = disk.freed, end] { *error = file->punch_hole(start, end - start); },
      [this, error, end](const std::exception_ptr& thrown) {
        if (*error == EOPNOTSUPP) overflow_->can_punch = false;
        if (!thrown && *error == 0) on_freed(end);
      },
      client_key());
}

void Spool::on_freed(uint64_t end) {
  Overflow& disk = *overflow_;
  disk.claim.shrink(end - std::exchange(disk.freed, end));
  // A write that timed out may still be running, and another must not overlap it.
  if (disk.write_error != ETIMEDOUT) disk.write_error = 0;
  free_read_bytes();
  try_again();
}

void Spool::stop_writing(int error) {
  overflow_->write_error = error;
  if (use_ == Use::download && error != kFarEnoughAhead)
    store_.loop().arm(overflow_->resumption, kPauseAfterRefusal);
}

void Spool::resume_writing() {
  Overflow& disk = *overflow_;
  if (disk.write_error == 0 || disk.write_error == ETIMEDOUT || disk.write_error == kEvicted) return;
  disk.write_error = 0;
  disk.asked_for_folder = false;
  try_again();
}

DiskUser::Need Spool::need() const { return unread() == 0 ? Need::retry : Need::request; }

void Spool::evict() {
  Overflow& disk = *overflow_;
  disk.writing.cancel();
  disk.reading.cancel();
  disk.punching = {};
  disk.file.reset();
  disk.claim.release();
  disk.write_error = disk.read_error = kEvicted;
  store_.loop().arm(disk.retry, {});
}

void Spool::give_up_writing() {
  overflow_->writing.cancel();
  overflow_->write_error = ETIMEDOUT;
  on_change_();
}

void Spool::give_up_reading() {
  overflow_->reading.cancel();
  overflow_->read_error = ETIMEDOUT;
  on_change_();
}

void Spool::try_again() {
  spill();
  // Memory may have become plentiful, so that no write is due.
  if (overflow_ && !overflow_->retry.armed()) overflow_->claim.stop_waiting();
  on_change_();
}

void Spool::close_file_if_read() {
  if (overflow_ && !keeps_all_ && unread() == 0) overflow_.reset();
}

}  // namespace proxyd::spool
