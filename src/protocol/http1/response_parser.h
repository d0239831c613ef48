#pragma once

#include <string_view>

#include "protocol/http/fault.h"
#include "protocol/http/message.h"
#include "protocol/http1/body_decoder.h"
#include "protocol/http1/scan.h"

namespace proxyd::http1 {

// Reads response heads from bytes that arrive in any pieces. Like RequestParser, it holds no buffer.
class ResponseParser {
 public:
  struct Parsed {
    const http::Fault* fault = nullptr;
    size_t size = 0;  // the head's size; the caller drops it from its input after using the head
    Delimiter delimiter = Delimiter::length;
    // False after irregular framing in this head or an earlier one, since such a server may not agree on
    // where the next response starts.
    bool keep_alive = false;
    // The response must not have a body, but a careless server may send one anyway.
    bool body_may_follow = false;
  };

  // The parts of the request that affect how its response is parsed.
  struct RequestInfo {
    bool head = false;
    std::string_view upgrade_offer;
  };

  // True once parse() has a result.
  bool scan(std::string_view input, uint64_t max_header);
  // Fills `head` with views of `input`, and resets the parser for the next response.
  Parsed parse(std::string_view input, RequestInfo request_info, http::ResponseHead& head);

 private:
  SectionScanner scanner_;
  SectionScanner::Outcome outcome_ = SectionScanner::Outcome::incomplete;
  bool irregular_ = false;
};

}  // namespace proxyd::http1
