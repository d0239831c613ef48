#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "handlers/jobs/operations.h"

// What crosses a link to the runner: a question, then its answer, and so on. Each is a frame: the sizes of a
// record and a body, as two 32-bit numbers, and then those two. After an upgrade the two ends may be of
// different builds, so a record only ever gains items at its end.
namespace proxyd::jobs {

struct RpcRequest {
  std::string queue;
  Operation operation;
};

// These give a frame up to its body, which is to follow. Only the operations of RemoteJobApi can be asked.
std::string encode_request(std::string_view queue, const Operation& operation, uint64_t body_size);
std::string encode_reply(const Result<Reply>& answer);

// Nothing if the record is damaged. Bodies are left empty.
std::optional<RpcRequest> decode_request(std::string_view record);
std::optional<Result<Reply>> decode_reply(std::string_view record);

// What travels as the frame's body. Null if it has none.
std::string* body_of(Operation& operation);
std::string* body_of(Reply& reply);

// Gathers a frame up to its body.
class FrameHead {
 public:
  // Takes what it needs from the front of `bytes`. False if the frame is larger than any may be.
  bool take(std::string_view& bytes);

  bool is_whole() const { return has_sizes() && bytes_.size() == kSizesLength + record_size(); }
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
