#pragma once

#include "services/cache/pin.h"

namespace proxyd::cache {

struct Read {
  enum class Kind : uint8_t { data, wait, end, lost };
  Kind kind = Kind::wait;
  Slice bytes;
};

// A body that can be read at any offset.
class Source {
 public:
  // Gives from 1 to `most` bytes. After `wait`, the source's callback follows.
  virtual Read read(uint64_t offset, size_t most) = 0;

 protected:
  ~Source() = default;
};

// Reads one response, from memory or from disk, also while it is still arriving. A small one is copied at
// once, and then holds nothing of the store.
class Reader final : public Source, Pinned {
 public:
  // `on_ready` follows each `wait`. Reads of a file take turns by `client`.
  explicit Reader(Callback on_ready, ClientKey client = 0) : on_ready_(on_ready), client_(client) {}

  // The Store calls these two.
  bool open_copy(const Table& table, RecordIndex index, const Record& snapshot);
  void open(std::shared_ptr<Pin> pin);
  void close();
  void lose_interest() { follower_.lose_interest(); }
  bool is_copy() const { return !follower_; }

  // The functions below this one need it to have returned `ready`. The head then stays as it is.
  Progress load_head();
  std::string_view head() const { return head_.view(); }
  const Version& version() const { return version_; }
  uint64_t purges_checked() const { return purges_checked_; }
  // Nothing until the whole body has arrived.
  std::optional<uint64_t> size() const;
  uint64_t arrived() const;
  // Says `ready` once size() has a value.
  Progress await_whole();

  Read read(uint64_t offset, size_t most) override;

 private:
  struct ReadJob;

  Read read_pinned(uint64_t offset, size_t most);
  Read read_file(uint64_t offset, size_t most);
  void on_read(ReadJob& job);

  Callback on_ready_;
  ClientKey client_;
  Follower follower_{on_ready_};
  Version version_;
  uint64_t purges_checked_ = 0;
  Slice head_;
  Slice buffer_;  // the whole body of a copy, or else the latest read of the file
  uint64_t buffer_offset_ = 0;
  BlockPool::Cursor cursor_;
  uint32_t cursor_stamp_ = 0;
  bool is_lost_ = false;
  uint16_t refusals_ = 0;  // in a row, by a full thread pool
  io::Task task_;
  Timer retry_{on_ready_};
};

}  // namespace proxyd::cache
