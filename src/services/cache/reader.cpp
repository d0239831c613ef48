#include "services/cache/reader.h"

#include <cerrno>

namespace proxyd::cache {
namespace {

constexpr Duration kPoolRetryPause = std::chrono::milliseconds(10);
constexpr Duration kLongestWaitForPool = std::chrono::seconds(30);

Read piece_of(Slice bytes, uint64_t skipped, size_t most) {
  bytes.drop_front(skipped);
  return {Read::Kind::data, bytes.first(most)};
}

}  // namespace

struct Reader::ReadJob {
  void run() { error = file.read(extent, offset, size, room); }

  EntryFile file;
  FileExtent extent;
  uint64_t offset;
  size_t size;
  Slice bytes;
  std::span<char> room = bytes.spare();
  int error = ENOMEM;
};

bool Reader::open_copy(const Table& table, RecordIndex index, const Record& snapshot) {
  const auto copy = [&table](const Blocks& chain) {
    Slice bytes = Slice::with_room(chain.size);
    BlockPool::Cursor cursor;
    table.blocks.read(chain, cursor, 0, bytes.spare().first(chain.size));
    bytes.grow(chain.size);
    return bytes;
  };
  Slice head = copy(snapshot.head);
  Slice body = copy(snapshot.body);
  if (!table.has_kept_blocks(index, snapshot)) return false;
  head_ = std::move(head);
  buffer_ = std::move(body);
  version_ = Version::of(index, snapshot);
  purges_checked_ = snapshot.purges_checked;
  return true;
}

void Reader::open(std::shared_ptr<Pin> pin) {
  version_ = Version::of(pin->index(), pin->record());
  follower_.follow(std::move(pin));
}

void Reader::close() {
  task_ = {};
  retry_.cancel();
  follower_.follow(nullptr);
  version_ = {};
  head_ = buffer_ = {};
  buffer_offset_ = 0;
  cursor_ = {};
  is_lost_ = false;
}

Progress Reader::load_head() {
  if (!head_.empty()) return Progress::ready;
  const Progress progress = follower_->load_head();
  if (progress == Progress::wait) follower_.await();
  version_ = Version::of(follower_->index(), follower_->record());
  purges_checked_ = follower_->record().purges_checked;
  if (progress == Progress::ready) head_ = follower_->head();
  return progress;
}

std::optional<uint64_t> Reader::size() const {
  if (is_copy()) return buffer_.size();
  const Record& record = follower_->record();
  return record.state == State::complete ? std::optional(record.file.size) : std::nullopt;
}

uint64_t Reader::arrived() const {
  if (is_copy()) return buffer_.size();
  return std::max<uint64_t>(follower_->record().body.size, follower_->record().file.size);
}

Progress Reader::await_whole() {
  if (is_copy()) return Progress::ready;
  follower_->sync();
  const State state = follower_->record().state;
  if (state != State::filling) return state == State::complete ? Progress::ready : Progress::lost;
  follower_.await();
  return Progress::wait;
}

Read Reader::read(uint64_t offset, size_t most) {
  if (offset >= buffer_offset_ && offset - buffer_offset_ < buffer_.size()) {
    Read piece = piece_of(buffer_, offset - buffer_offset_, most);
    if (!is_copy() && offset + piece.bytes.size() == buffer_offset_ + buffer_.size()) buffer_ = {};
    return piece;
  }
  if (is_copy()) return {Read::Kind::end};
  if (is_lost_) return {Read::Kind::lost};
  return task_ || retry_.armed() ? Read{Read::Kind::wait} : read_pinned(offset, most);
}

Read Reader::read_pinned(uint64_t offset, size_t most) {
  const Record& record = follower_->record();
  follower_->sync();
  while (offset < record.body.size) {
    if (std::exchange(cursor_stamp_, record.block_stamp) != record.block_stamp) cursor_ = {};
    const size_t size = std::min<uint64_t>(most, record.body.size - offset);
    if (Slice bytes = follower_->copy(record.body, cursor_, offset, size); !bytes.empty())
      return {Read::Kind::data, std::move(bytes)};
    const Table::Transaction transaction(follower_->table());
    follower_->sync_locked();
  }
  if (offset < record.file.size) return read_file(offset, most);
  if (record.state == State::complete) return {Read::Kind::end};
  if (record.state != State::filling) return {Read::Kind::lost};
  follower_.await();
  return {Read::Kind::wait};
}

Read Reader::read_file(uint64_t offset, size_t most) {
  constexpr size_t kChunkSize = EntryFile::kChunkSize;
  const Record& record = follower_->record();
  if (!record.has_readable_file()) return {Read::Kind::lost};
  const uint64_t start = offset / kChunkSize * kChunkSize;
  // One chunk less than a bulk block leaves room in it for the checksums.
  const uint64_t wanted =
      std::min(units_for(offset - start + most, kChunkSize) * kChunkSize, kBulkSize - kChunkSize);
  const size_t size = std::min(wanted, record.file.size - start);
  Disk& disk = follower_->disk();
  buffer_ = {};
  task_ = disk.run(
      std::make_shared<ReadJob>(ReadJob{disk.file_of(record), record.file, start, size,
                                        Slice::with_room(EntryFile::room_for(size))}),
      [this](ReadJob& job) { on_read(job); }, client_);
  refusals_ = task_ ? 0 : refusals_ + 1;
  if (refusals_ > kLongestWaitForPool / kPoolRetryPause) return {Read::Kind::lost};
  if (!task_) disk.loop().arm(retry_, kPoolRetryPause);
  return {Read::Kind::wait};
}

void Reader::on_read(ReadJob& job) {
  if (job.error == 0) {
    job.bytes.grow(job.size);
    buffer_ = std::move(job.bytes);
    buffer_offset_ = job.offset;
  } else {
    follower_->give_up_file(job.error);
    is_lost_ = true;
  }
  on_ready_();
}

}  // namespace proxyd::cache
