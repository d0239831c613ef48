#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "handlers/backend/block_lender.h"
#include "handlers/backend/http1/round_trip_types.h"
#include "handlers/backend/server_socket.h"

namespace proxyd::backend {

// Fields that own their text, and so may change threads.
class FieldsCopy {
 public:
  FieldsCopy() = default;
  explicit FieldsCopy(const http::Fields& fields);
  // The views that are added are valid while this copy lives.
  void add_views_to(http::Fields& fields) const;

 private:
  struct Entry {
    uint32_t name_size;
    uint32_t value_size;
    http::FieldId id;
  };
  std::vector<Entry> entries_;
  std::string text_;  // each name and then its value
};

struct ResponseHeadCopy {
  uint16_t status = 0;
  std::string reason;
  FieldsCopy fields;
  http::Framing framing;
};

// Part of a response's body, on its way from a pool thread to the worker.
struct BodyBatch {
  std::string copied;
  BlockLoan loan;  // its bytes follow `copied`
};

// All the state shared between a worker's loop and the pool thread that runs one of its round trips. It holds
// the worker's blocks, so it is destroyed on the worker's loop.
struct ThreadBridge : std::enable_shared_from_this<ThreadBridge> {
  // The size of a pool thread's own buffers. Larger pieces of a body need a BlockLoan.
  static constexpr size_t kCopySize = 16 * kKiB;
  static constexpr size_t kMostHeads = 32;

  // How to wake one side. At most one wake-up is pending at a time.
  struct Side {
    io::Loop* loop = nullptr;  // null unless the side is attached
    Callback on_wake;
    bool is_woken = false;
  };

  struct Outcome {
    enum class Kind : uint8_t { answered, upgraded, failed };
    Kind kind = Kind::failed;
    Failure failure;
    Detached connection;
    FieldsCopy trailers;
  };

  // Both need the mutex. The thread's `on_wake` must clear its `is_woken`, and may run after the task has
  // ended.
  void wake_worker();
  void wake_thread();

  std::shared_ptr<BlockStock> stock;  // never changes, and so needs no lock

  std::mutex mutex;  // guards all that follows
  Side worker;
  Side thread;
  bool half_closed = false;
  bool cancelled = false;
  bool started = false;
  bool sending = false;                  // the thread has a connection, and was not cancelled first
  std::optional<Instant> sending_since;  // until the worker has taken it
  bool owes_body = false;
  bool sent_body = false;     // for RoundTripObserver::on_body_sent()
  bool lacked_block = false;  // the thread found the stock empty

  // Nothing of the request's body is read until the thread wants it, so that a retry stays possible.
  size_t request_bytes_wanted = 0;
  // The worker's slices. While `has_request_bytes` is set, the worker leaves them alone, and the thread may
  // read their bytes without the lock.
  std::vector<Slice> request_bytes;
  bool has_request_bytes = false;
  std::optional<FieldsCopy> request_end;  // the trailers, once the body has ended

  std::vector<ResponseHeadCopy> heads;
  std::vector<BodyBatch> batches;
  size_t window = kBulkSize;  // the stream's credit, as far as the worker knows it
  bool awaits_window = false;
  std::optional<FieldsCopy> early_end;  // the trailers of a response that ended before the request
  std::optional<Outcome> outcome;
  BlockLoan last_loan;  // one that the thread still had when its task ended
};

}  // namespace proxyd::backend
