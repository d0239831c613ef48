#pragma once

#include "core/base/chain.h"
#include "services/cache/pin.h"

namespace proxyd::cache {

// Writes one response to its file as it arrives. Its owner has charged the disk tier for it.
class FileWriter : Pinned {
 public:
  // `on_progress` is called after each write, and after a failure. It may destroy the writer.
  FileWriter(io::Loop& loop, std::shared_ptr<Pin> pin, Callback on_progress)
      : loop_(loop), pin_(std::move(pin)), on_progress_(on_progress) {}

  void add(Slice bytes);
  void finish(EntryFile::Trailer trailer);

  // What has been added but not yet written.
  size_t backlog() const { return backlog_.size(); }
  Chain take_backlog() { return std::move(backlog_); }
  const FileExtent& extent() const { return extent_; }
  bool is_finished() const { return is_finished_; }
  // An errno, or 0.
  int error() const { return error_; }

 private:
  struct WriteJob;

  void schedule();
  void write();
  bool is_within_bound(uint64_t size) const;
  void on_written(const WriteJob& job);
  void give_up();

  io::Loop& loop_;
  std::shared_ptr<Pin> pin_;
  Callback on_progress_;
  Chain backlog_;
  FileExtent extent_;
  std::optional<EntryFile::Trailer> trailer_;
  bool is_finished_ = false;
  int error_ = 0;
  io::Task task_;
  io::Deferred next_write_{Callback::to<&FileWriter::write>(this)};
  Timer retry_{Callback::to<&FileWriter::write>(this)};
  Timer patience_{Callback::to<&FileWriter::give_up>(this)};
};

}  // namespace proxyd::cache
