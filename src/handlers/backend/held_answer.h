#pragma once

#include <memory>

#include "core/base/chain.h"
#include "core/io/loop.h"
#include "protocol/http/stream.h"

namespace proxyd::backend {

struct Server;

// A response with a status in `retry_on`. It is set aside while its request is tried again, so that the
// client can still have it if no other server answers. Reading it to its end also keeps its connection for
// reuse.
class HeldAnswer : Pinned {
 public:
  // A response that is longer or slower than this is not worth delaying the retry for.
  static constexpr size_t kLargestBody = 64 * kKiB;
  static constexpr Duration kLongestWait = std::chrono::milliseconds(250);

  // `on_overdue` runs if the body is still arriving after kLongestWait.
  HeldAnswer(io::Loop& loop, const http::ResponseHead& head, std::shared_ptr<Server> server,
             Callback on_overdue);

  const std::shared_ptr<Server>& server() const { return server_; }
  bool is_arriving() const { return !is_whole_; }

  // Returns false if the body is too long to hold.
  bool append(std::string_view bytes);
  void end(const http::Fields& trailers);
  // Sends the whole response. Any call to a stream may cancel the sender, which must then set `stream` to
  // null.
  void replay(http::Stream* const& stream);

 private:
  Arena arena_;
  http::ResponseHead& head_;
  Chain body_;
  http::Fields trailers_{arena_};
  std::shared_ptr<Server> server_;
  Timer deadline_;
  bool is_whole_ = false;
};

}  // namespace proxyd::backend
