#include "services/cache/file_writer.h"

#include <cerrno>

#include "core/base/arithmetic.h"

namespace proxyd::cache {
namespace {

constexpr Duration kRetryPause = std::chrono::milliseconds(2);
// After this long without a write, the response goes on without the cache.
constexpr Duration kPatience = std::chrono::seconds(5);

}  // namespace

struct FileWriter::WriteJob {
  void run() { error = file.append(extent, views, trailer ? &*trailer : nullptr); }

  EntryFile file;
  FileExtent extent;
  std::shared_ptr<Pin> pin;  // so that the file is not deleted before this has made it
  std::vector<Slice> pieces;
  std::vector<std::string_view> views;
  std::optional<EntryFile::Trailer> trailer;
  int error = ENOMEM;
};

void FileWriter::add(Slice bytes) {
  backlog_.append(std::move(bytes));
  schedule();
}

void FileWriter::finish(EntryFile::Trailer trailer) {
  trailer_ = std::move(trailer);
  schedule();
}

void FileWriter::schedule() {
  if (task_ || retry_.armed() || is_finished_ || error_ != 0 || (backlog_.empty() && !trailer_)) return;
  loop_.defer(next_write_);
  if (!patience_.armed()) loop_.arm(patience_, kPatience);
}

void FileWriter::write() {
  const size_t size = std::min(backlog_.size(), 2 * kBulkSize);
  if (is_within_bound(size)) {
    const auto job =
        std::make_shared<WriteJob>(WriteJob{pin_->disk().file_of(pin_->record()), extent_, pin_});
    for (size_t taken = 0; taken < size; taken += job->views.back().size())
      job->views.push_back(job->pieces.emplace_back(backlog_.slice_at(taken, size - taken)).view());
    if (size == backlog_.size()) job->trailer = trailer_;
    task_ = pin_->disk().run(job, [this](const WriteJob& done) { on_written(done); });
  }
  if (!task_) loop_.arm(retry_, kRetryPause);
}

// The files that were evicted for this one may not have been deleted yet.
bool FileWriter::is_within_bound(uint64_t size) const {
  Table& table = pin_->table();
  const Table::Transaction transaction(table);
  const uint64_t needed = units_for(EntryFile::size_for(extent_.size + size, 0), kPageSize);
  const uint64_t for_later = subtract_or_zero(table[pin_->index()].in(TierId::disk).units, needed);
  return table.disk.used() - for_later <= table.disk.limit();
}

void FileWriter::on_written(const WriteJob& job) {
  patience_.cancel();
  error_ = job.error;
  backlog_.drop_front(job.extent.size - extent_.size);
  extent_ = job.extent;
  is_finished_ = error_ == 0 && job.trailer.has_value();
  schedule();
  const Callback on_progress = on_progress_;
  on_progress();
}

void FileWriter::give_up() {
  task_ = {};
  retry_.cancel();
  next_write_.cancel();
  error_ = ETIMEDOUT;
  const Callback on_progress = on_progress_;
  on_progress();
}

}  // namespace proxyd::cache
