#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/io/loop.h"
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
    std::string name;
    std::string value;
    http::FieldId id;
  };
  std::vector<Entry> entries_;
};

struct ResponseHeadCopy {
  uint16_t status = 0;
  std::string reason;
  FieldsCopy fields;
  http::Framing framing;
};

// All the state shared between a worker's loop and the pool thread that runs one of its round trips. Buffer
// blocks belong to their threads, so bytes cross as copies, and each side stops producing at kCapacity.
struct ThreadBridge {
  static constexpr size_t kCapacity = 16 * kKiB;
  static constexpr size_t kMostHeads = 32;

  // Wakes one side on its own loop. At most one wake-up is pending at a time.
  class Waker {
   public:
    // `on_wake` runs on `loop`, and must call acknowledge().
    void attach(io::Loop& loop, std::function<void()> on_wake);
    void detach() { loop_ = nullptr; }
    void wake();
    void acknowledge() { is_pending_ = false; }

   private:
    io::Loop* loop_ = nullptr;
    std::function<void()> on_wake_;
    bool is_pending_ = false;
  };

  struct Outcome {
    enum class Kind : uint8_t { answered, upgraded, failed };
    Kind kind = Kind::failed;
    Failure failure;
    Detached connection;
    FieldsCopy trailers;
  };

  std::mutex mutex;  // guards every member, the wakers included
  Waker worker;
  Waker thread;

  std::string request_bytes;
  std::optional<FieldsCopy> request_end;  // the trailers, once the body has ended
  bool wants_body = false;  // nothing is read before there is a connection, so that a retry stays possible
  bool half_closed = false;
  bool cancelled = false;

  bool started = false;
  bool sending = false;  // the thread has a connection, and was not cancelled first
  bool owes_body = false;
  std::vector<ResponseHeadCopy> heads;
  std::string response_bytes;
  std::optional<FieldsCopy> early_end;  // the trailers of a response that ended before the request
  std::optional<Outcome> outcome;
};

}  // namespace proxyd::backend
