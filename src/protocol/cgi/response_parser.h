#pragma once

#include <string_view>

#include "protocol/http/fault.h"
#include "protocol/http/message.h"
#include "protocol/http1/scan.h"

namespace proxyd::cgi {

// Reads the head of a script's response (RFC 3875, section 6), from bytes that arrive in any pieces. It holds
// no buffer.
class ResponseParser {
 public:
  // True once parse() has a result. `input` must start with the input of the previous call.
  bool scan(std::string_view input, uint64_t max_header);
  // Fills `head` with views of `input`, or returns a fault. `to_head` says that the request was a HEAD.
  const http::Fault* parse(std::string_view input, bool to_head, http::ResponseHead& head) const;
  // The size of a head that has been parsed.
  size_t size() const { return scanner_.size(); }

 private:
  http1::SectionScanner scanner_;
  http1::SectionScanner::Outcome outcome_ = http1::SectionScanner::Outcome::incomplete;
};

}  // namespace proxyd::cgi
