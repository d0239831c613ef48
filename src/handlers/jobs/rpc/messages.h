#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "handlers/jobs/operations.h"

// The wire format of connections to the runner. Requests and replies alternate. Each is a frame: a 32-bit
// record size, a 32-bit body size, the record, and the body. After an upgrade the two ends may be different
// releases, so a record may only gain items at its end.
namespace proxyd::jobs {

// An operation, and the queue that it is for.
struct RpcRequest {
  std::string queue;
  Operation operation;
};

// Both return a frame without its body, which the caller sends next. Only the operations that RemoteJobApi
// lists can be encoded.
std::string encode_request(std::string_view queue, const Operation& operation, uint64_t body_size);
std::string encode_reply(const Result<Reply>& reply);

// Both return nullopt if the record is damaged, and leave bodies empty.
std::optional<RpcRequest> decode_request(std::string_view record);
std::optional<Result<Reply>> decode_reply(std::string_view record);

// Both return the string that travels as the frame's body, or null if there is none.
std::string* body_of(Operation& operation);
std::string* body_of(Reply& reply);

// Accumulates the part of a frame before its body: the two sizes and the record.
class FrameHead {
 public:
  // Consumes what it needs from the front of `bytes`. Returns false if the frame exceeds the size limits.
  bool take(std::string_view& bytes);

  bool is_complete() const { return has_sizes() && bytes_.size() == kSizesLength + record_size(); }
  std::string_view record() const { return std::string_view(bytes_).substr(kSizesLength); }
  uint64_t body_size() const;

 private:
  static constexpr size_t kSizesLength = 8;

  bool has_sizes() const { return bytes_.size() >= kSizesLength; }
  uint64_t record_size() const;
  void fill_to(size_t size, std::string_view& bytes);

  std::string bytes_;
};

}  // namespace proxyd::jobs
