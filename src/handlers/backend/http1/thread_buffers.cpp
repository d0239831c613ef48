#include "handlers/backend/http1/thread_buffers.h"

#include <sys/ioctl.h>

#include <algorithm>

namespace proxyd::backend {
namespace {

constexpr size_t kCopySize = ThreadBridge::kCopySize;

size_t unread_bytes_of(int socket) {
  int unread = 0;
  return ioctl(socket, FIONREAD, &unread) == 0 ? unread : 0;
}

}  // namespace

ThreadBuffers::~ThreadBuffers() {
  lent_.clear();
  if (!loan_) return;
  const std::lock_guard lock(bridge_.mutex);
  bridge_.last_loan = std::move(loan_);
}

Slice ThreadBuffers::for_receiving(int socket, size_t most) {
  if (most > kCopySize && may_borrow_ && unread_bytes_of(socket) > 2 * kCopySize && borrow())
    return loan_.block();
  return Slice::with_room(std::min(most, kCopySize));
}

Slice ThreadBuffers::for_sending(size_t size) {
  if (size > kCopySize && may_borrow_ && borrow()) return loan_.block();
  return Slice::with_room(std::min(size, kCopySize));
}

// With one loan at a time, a thread never waits for a block while it holds another.
bool ThreadBuffers::borrow() {
  if (loan_ || lacked_block_) return false;
  loan_ = bridge_.stock->borrow();
  lacked_block_ = !loan_;
  return !lacked_block_;
}

void ThreadBuffers::collect(Slice bytes) {
  if (bytes.shares_block_with(loan_.block())) return lent_.push_back(std::move(bytes));
  copy_lent_bytes();
  copied_ += bytes.view();
}

void ThreadBuffers::copy_lent_bytes() {
  for (const Slice& bytes : lent_) copied_ += bytes.view();
  lent_.clear();
}

BodyBatch ThreadBuffers::take_batch() {
  BodyBatch batch;
  if (loan_ && loan_.users() > lent_.size()) {
    copy_lent_bytes();
    loan_.write_off();
    is_loan_overdue_ = true;
  } else if (std::exchange(is_loan_overdue_, false) || !lent_.empty()) {
    loan_.pack(lent_);
    batch.loan = std::move(loan_);
  } else if (loan_) {
    loan_.give_back();
  }
  batch.copied = std::exchange(copied_, {});
  return batch;
}

}  // namespace proxyd::backend
