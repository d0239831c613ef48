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
    size_t size = 0;  // of the head, which the caller drops from its input after using it
    Delimiter delimiter = Delimiter::length;
    // Never after odd framing, in this head or an earlier one: such a server may not agree on where the next
    // response starts.
    bool keep_alive = false;
    // It has no body by rule, yet a careless server may send one all the same.
    bool body_may_follow = false;
  };

  // What of the request bears on reading its response.
  struct Asked {
    bool head = false;
    std::string_view upgrade_offer;
  };

  // True once parse() has a result.
  bool scan(std::string_view input, uint64_t max_header);
  // Fills `head` with views of `input`, and gets ready for the next.
  Parsed parse(std::string_view input, Asked asked, http::ResponseHead& head);

 private:
  SectionScanner scanner_;
  SectionScanner::Outcome outcome_ = SectionScanner::Outcome::incomplete;
  bool irregular_ = false;
};

}  // namespace proxyd::http1
