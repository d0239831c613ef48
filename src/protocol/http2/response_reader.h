#pragma once

#include <string_view>

#include "protocol/http/fault.h"
#include "protocol/http/message.h"

namespace proxyd::http2 {

// Builds a response's heads and trailers from the fields that nghttp2 has decoded and checked.
class ResponseReader : Pinned {
 public:
  // `to_head` says that the request is a HEAD. `max_header` limits all the heads together, and the trailers.
  ResponseReader(Arena& arena, bool to_head, uint64_t max_header)
      : arena_(arena), trailers_(arena), max_header_(max_header), to_head_(to_head) {}

  // Returns a fault if the field passes a limit.
  const http::Fault* add(std::string_view name, std::string_view value);
  void end_section(bool ends_stream);

  // The oldest whole head that has not been taken, or null. It lasts as long as the arena.
  http::ResponseHead* take_head();
  const http::Fields& trailers() const { return trailers_; }

 private:
  struct Head {
    explicit Head(Arena& arena) : head(arena) {}
    http::ResponseHead head;
    Head* next = nullptr;
  };

  Arena& arena_;
  http::Fields trailers_;
  Head* reading_ = nullptr;
  Head* first_ = nullptr;
  Head** link_ = &first_;  // where the next whole head goes
  uint64_t max_header_;
  uint64_t size_ = 0;
  uint32_t field_count_ = 0;
  bool to_head_;
  bool has_final_head_ = false;
};

}  // namespace proxyd::http2
