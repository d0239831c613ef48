#pragma once

#include "core/base/chain.h"

namespace proxyd::request {

// Keeps the start of a streamed body, so that a request that a server refuses can be sent again.
class ReplayBuffer {
 public:
  void start_keeping() { is_keeping_ = true; }
  // What has been rewound and not yet read again stays.
  void stop_keeping() {
    is_keeping_ = false;
    kept_.drop_front(std::exchange(position_, 0));
  }
  bool is_keeping() const { return is_keeping_; }
  size_t size() const { return kept_.size(); }

  // These two need is_keeping().
  void keep(Slice bytes) {
    kept_.append(std::move(bytes));
    position_ = kept_.size();
  }
  void rewind() { position_ = 0; }

  bool has_unread() const { return position_ < kept_.size(); }
  Slice read(size_t most) {
    if (!is_keeping_) return kept_.take_front(most);
    Slice bytes = kept_.slice_at(position_, most);
    position_ += bytes.size();
    return bytes;
  }

 private:
  Chain kept_;
  size_t position_ = 0;
  bool is_keeping_ = false;
};

}  // namespace proxyd::request
