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
// What has been read goes back to the file system in multiples of this.
constexpr uint64_t kHoleSize = kMiB;
// For another process to make room or open the folder. A worker that has hung is killed well within it.
constexpr Duration kPatienceForRemedy = std::chrono::seconds(10);
// A file system takes a while to free a closed file's space.
constexpr Duration kFullDevicePause = std::chrono::milliseconds(100);
// A download that is not spooled holds its backend's slot, so it does not take a refusal as final.
constexpr Duration kPauseAfterRefusal = std::chrono::seconds(1);

}  // namespace

struct Spool::Overflow {
  explicit Overflow(Spool& spool)
      : file(spool.store_.make_file()),
        claim(spool.store_.disk(), spool, spool.use_ == Use::download),
        writing(spool.store_, Callback::to<&Spool::give_up_writing>(&spool)),
        reading(spool.store_, Callback::to<&Spool::give_up_reading>(&spool)),
        retry(Callback::to<&Spool::try_again>(&spool)),
        resumption(Callback::to<&Spool::resume_writing>(&spool)) {
    if (spool.is_promised_) claim.promise();
  }

  // False once writes have been held up for too long.
  bool may_wait(Instant now) {
    if (!held_up_since) held_up_since = now;
    return now - *held_up_since < kPatienceForRemedy;
  }

  std::shared_ptr<SpoolFile> file;
  DiskClaim claim;          // from `freed` to `written`, and for the next write
  uint64_t file_start = 0;  // the place in the body that offset 0 stands for
  uint64_t freed = 0;       // the file is a hole up to this offset
  uint64_t written = 0;     // the file's end
  bool can_punch = true;    // not every file system makes holes
  bool asked_for_folder = false;
  std::optional<Instant> held_up_since;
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

void Spool::promise() {
  is_promised_ = true;
  if (overflow_) overflow_->claim.promise();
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
  if (store_.memory().is_tight()) return MemoryBudget::kAllowance;
  return overflow_ ? kWriteSize : kLargestInMemory;
}

Slice Spool::read(size_t most) {
  if (unread() == 0 || read_error() != 0) return {};
  Slice bytes = position_ < memory_start_ ? read_disk(most) : read_memory(most);
  position_ += bytes.size();
  close_file_if_read();
  if (overflow_ && !keeps_all_) free_what_is_read();
  return bytes;
}

void Spool::forget_what_is_read() {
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
  auto job = std::make_shared<Read>(Read{Slice::with_room(size)});
  job->room = job->bytes.spare().first(size);
  disk.reading.submit([job, file = disk.file,
                       offset = position_ - disk.file_start] { job->error = file->read(offset, job->room); },
                      [this, job](const std::exception_ptr& thrown) {
                        overflow_->read_error = thrown ? ENOMEM : job->error;
                        job->bytes.grow(job->room.size());
                        if (overflow_->read_error == 0) overflow_->loaded = std::move(job->bytes);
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
  auto job = std::make_shared<Write>();
  size_t size = 0;
  while (size < memory_.size() && job->pieces.size() < kMostPiecesInWrite) {
    size += job->pieces.emplace_back(memory_.slice_at(size, memory_.size())).size();
  }
  if (!claim_disk(size)) return;
  // The file has no gaps: bytes that were read straight from memory take no place in it.
  disk.file_start = memory_start_ - disk.written;
  disk.writing.submit([job, file = disk.file, folder = store_.folder().fd(),
                       offset = disk.written] { job->error = file->write(folder, offset, job->pieces); },
                      [this, job, start = memory_start_, size](const std::exception_ptr& thrown) {
                        job->pieces.clear();
                        on_written(start, size, thrown ? ENOMEM : job->error);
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
  const bool room_is_coming = (refusal != kFarEnoughAhead && store_.free_disk(*this, refusal)) ||
                              (refusal == kOverBudget && use_ == Use::upload &&
                               disk.may_wait(store_.loop().now()) && disk.claim.wait_for_budget(more));
  if (room_is_coming) {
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
    disk.held_up_since.reset();
    // The reader may have taken some of these bytes from memory meanwhile.
    if (const uint64_t end = start + size; end > memory_start_) {
      memory_.drop_front(end - memory_start_);
      memory_start_ = end;
    }
  } else if (const std::optional<Duration> pause = seek_remedy(error)) {
    return store_.loop().arm(disk.retry, *pause);
  }
  if (error != 0) stop_writing(error);
  close_file_if_read();
  spill();
  on_change_();
}

// When to try a failed write again, if something could be done about it.
std::optional<Duration> Spool::seek_remedy(int error) {
  Overflow& disk = *overflow_;
  bool is_coming = false;
  if (error == ENOSPC || error == EDQUOT) {
    is_coming = use_ == Use::upload && disk.may_wait(store_.loop().now()) && disk.claim.wait_for_device();
    return is_coming ? std::optional(kFullDevicePause) : std::nullopt;
  }
  if (error == EMFILE) {
    is_coming = store_.free_descriptors(client_key());
  } else if (!disk.file->exists() && !std::exchange(disk.asked_for_folder, true)) {
    is_coming = store_.folder().renew();
  }
  return is_coming ? std::optional(kFullPoolPause) : std::nullopt;
}

// The claim shrinks only once the space is really free. A full pool leaves it for the next read.
void Spool::free_what_is_read() {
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
  // A write that was given up may still be running, and another must not overlap it.
  if (disk.write_error != ETIMEDOUT) disk.write_error = 0;
  free_what_is_read();
  try_again();
}

void Spool::stop_writing(int error) {
  overflow_->write_error = error;
  if (use_ == Use::download && error != kFarEnoughAhead)
    store_.loop().arm(overflow_->resumption, kPauseAfterRefusal);
}

void Spool::resume_writing() {
  Overflow& disk = *overflow_;
  if (disk.write_error == 0 || disk.write_error == ETIMEDOUT || disk.write_error == kGaveWay) return;
  disk.write_error = 0;
  disk.asked_for_folder = false;
  try_again();
}

DiskUser::Need Spool::need() const { return unread() == 0 ? Need::retry : Need::request; }

void Spool::give_way() {
  Overflow& disk = *overflow_;
  disk.writing.cancel();
  disk.reading.cancel();
  disk.punching = {};
  disk.file.reset();
  disk.claim.release();
  disk.write_error = disk.read_error = kGaveWay;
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
