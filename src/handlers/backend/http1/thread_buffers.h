#pragma once

#include "handlers/backend/http1/thread_bridge.h"

namespace proxyd::backend {

// The memory that carries bodies on a pool thread, during one task. A small piece uses the thread's own
// buffers, and is copied to the worker. A large piece uses a block on loan from the worker, which is handed
// back with the bytes in it.
class ThreadBuffers : Pinned {
 public:
  // TLS keeps bytes in blocks of its own, which could then be as large as a loan.
  ThreadBuffers(ThreadBridge& bridge, bool uses_tls) : bridge_(bridge), may_borrow_(!uses_tls) {}
  // No slice that came from this object may remain.
  ~ThreadBuffers();

  // Both return an empty slice, whose room may be less than was asked for.
  Slice for_receiving(int socket, size_t most);
  Slice for_sending(size_t size);

  // Adds bytes of the response to the next batch.
  void collect(Slice bytes);
  size_t copied_size() const { return copied_.size(); }
  bool has_filled_loan() const { return !lent_.empty(); }
  // Call this between turns, when the socket and the round trip have let go of their slices. It also ends the
  // turn's loan.
  BodyBatch take_batch();
  // Whether the stock was found empty since the last call.
  bool take_shortage() { return std::exchange(lacked_block_, false); }

 private:
  bool borrow();
  void copy_lent_bytes();

  ThreadBridge& bridge_;
  BlockLoan loan_;
  std::string copied_;
  std::vector<Slice> lent_;  // slices of the loan, which follow copied_
  bool may_borrow_;
  bool is_loan_overdue_ = false;  // the block was still in use at the end of its turn
  bool lacked_block_ = false;
};

}  // namespace proxyd::backend
