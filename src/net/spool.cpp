#include "net/spool.h"

#include <algorithm>
#include <cerrno>
#include <vector>

#include "net/disk_task.h"

namespace proxyd::net {
namespace {

constexpr size_t kLargestInMemory = kMiB;
// Once a body is on disk, memory only gathers the next write.
constexpr size_t kWriteSize = 128 * kKiB;
constexpr size_t kMostPiecesInWrite = 512;

}  // namespace

struct Spool::Overflow {
  Overflow(Spool& spool, uint64_t start)
      : file(spool.store_.make_file()),
        file_start(start),
        writing(spool.store_, Callback::to<&Spool::give_up_writing>(&spool)),
        reading(spool.store_, Callback::to<&Spool::give_up_reading>(&spool)),
        retry(Callback::to<&Spool::on_pool_may_have_room>(&spool)) {}

  std::shared_ptr<SpoolStore::File> file;
  uint64_t file_start;
  uint64_t claimed_ahead = 0;  // for a write that is to be tried again
  DiskTask writing;
  DiskTask reading;
  Slice loaded;  // the bytes at position_
  Timer retry;
  int write_error = 0;
  int read_error = 0;
};

Spool::Spool(SpoolStore& store, Use use, Callback on_change)
    : store_(store), on_change_(on_change), use_(use) {}

Spool::~Spool() = default;

int Spool::write_error() const { return overflow_ ? overflow_->write_error : 0; }
int Spool::read_error() const { return overflow_ ? overflow_->read_error : 0; }

uint64_t Spool::bytes_on_disk() const { return overflow_ ? overflow_->file->claimed() : 0; }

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
  if (unread() == 0) return {};
  Slice bytes = position_ < memory_start_ ? read_disk(most) : read_memory(most);
  position_ += bytes.size();
  close_file_if_read();
  return bytes;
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
  if (disk.reading || disk.read_error != 0) return {};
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
                      });
  if (!disk.reading) store_.loop().arm(disk.retry, kFullPoolPause);
  return {};
}

void Spool::spill() {
  if (!may_spill_ || memory_.size() <= memory_limit()) return;
  if (!overflow_) overflow_ = std::make_unique<Overflow>(*this, memory_start_);
  Overflow& disk = *overflow_;
  if (disk.writing || disk.retry.armed() || disk.write_error != 0) return;
  struct Write {
    std::vector<Slice> pieces;
    int error = 0;
  };
  auto job = std::make_shared<Write>();
  size_t size = 0;
  while (size < memory_.size() && job->pieces.size() < kMostPiecesInWrite) {
    size += job->pieces.emplace_back(memory_.slice_at(size, memory_.size())).size();
  }
  if (size > disk.claimed_ahead) {
    const int refusal = disk.file->claim(size - disk.claimed_ahead, use_ == Use::download, charge_);
    if (refusal != 0 && store_.free_disk(*this, refusal))
      return store_.loop().arm(disk.retry, kFullPoolPause);
    disk.write_error = refusal;
    if (refusal != 0) return;
  }
  disk.writing.submit(
      [job, file = disk.file, offset = memory_start_ - disk.file_start] {
        job->error = file->write(offset, job->pieces);
      },
      [this, job, start = memory_start_, size](const std::exception_ptr& thrown) {
        job->pieces.clear();
        on_written(start, start + size, thrown ? ENOMEM : job->error);
      });
  disk.claimed_ahead = std::max<uint64_t>(disk.claimed_ahead, size) - (disk.writing ? size : 0);
  if (!disk.writing) store_.loop().arm(disk.retry, kFullPoolPause);
}

void Spool::on_written(uint64_t start, uint64_t end, int error) {
  if (error == EMFILE && store_.free_descriptors(std::nullopt)) {
    overflow_->claimed_ahead += end - start;
    return store_.loop().arm(overflow_->retry, kFullPoolPause);
  }
  overflow_->write_error = error;
  // The reader may have taken some of these bytes from memory meanwhile.
  if (error == 0 && end > memory_start_) {
    memory_.drop_front(end - memory_start_);
    memory_start_ = end;
  }
  close_file_if_read();
  spill();
  on_change_();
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

void Spool::on_pool_may_have_room() {
  spill();
  on_change_();
}

void Spool::close_file_if_read() {
  if (overflow_ && !keeps_all_ && unread() == 0) overflow_.reset();
}

}  // namespace proxyd::net
