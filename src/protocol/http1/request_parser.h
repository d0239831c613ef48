#pragma once

#include "core/base/slice.h"
#include "protocol/http/fault.h"
#include "protocol/http/message.h"
#include "protocol/http1/scan.h"

namespace proxyd::http1 {

// Reads request heads from bytes that arrive in any pieces. The result never depends on how they were split.
// It holds no buffer: the caller appends to `input` and calls again.
class RequestParser {
 public:
  struct Parsed {
    const http::Fault* fault = nullptr;  // after a fault, the connection cannot be read further
    bool keep_alive = false;
  };

  // True once parse() has a result. Drops empty lines from the front of `input`.
  bool scan(Slice& input, uint64_t max_header);
  // Takes the head from `input`, copies it into the arena of `head`, and resets the parser for the next
  // request.
  Parsed parse(Slice& input, http::RequestHead& head);

 private:
  SectionScanner scanner_;
  const http::Fault* fault_ = nullptr;
};

}  // namespace proxyd::http1
