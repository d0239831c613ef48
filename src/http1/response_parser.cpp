#include "http1/response_parser.h"

#include "http1/field_parser.h"

namespace proxyd::http1 {
namespace {

using http::Fault;
using Coding = HopFields::Coding;

constexpr Fault kMalformed{502, "http_protocol_error", "the response's head is malformed"};
constexpr Fault kBadLength{502, "http_protocol_error", "the response's length is malformed or ambiguous"};
constexpr Fault kBadCoding{502, "http_response_transfer_coding",
                           "the response's transfer coding is not chunked"};
constexpr Fault kLargeHead{502, "http_response_header_section_size", "the response's head is too large",
                           "backends.NAME.max_header"};
constexpr Fault kManyFields{502, "http_response_header_section_size",
                            "the response has more than 1024 fields"};
constexpr Fault kBadUpgrade{502, "http_upgrade_failed",
                            "the backend switched protocols outside a WebSocket handshake"};

constexpr std::string_view kVersionPrefix = "HTTP/1.";

bool parse_status_line(std::string_view line, http::ResponseHead& head, bool& http10) {
  const std::string_view version = take_until(line, ' ');
  if (version.size() != 8 || !version.starts_with(kVersionPrefix) || !is_digit(version.back())) return false;
  const std::string_view code = take_until(line, ' ');
  const uint64_t status = parse_decimal(code).value_or(0);
  http10 = version.back() == '0';
  head.status = static_cast<uint16_t>(status);
  head.reason = line;
  return code.size() == 3 && status >= 100;
}

const Fault* settle_framing(const HopFields& hop, bool http10, bool to_head, http::ResponseHead& head) {
  if (hop.bad_length) return &kBadLength;
  const bool coded = hop.coding != Coding::none;
  if (!coded && head.status >= 200 && head.status != 204) head.framing.content_length = hop.content_length;
  if (to_head || !http::status_allows_body(head.status)) return nullptr;
  if (coded && (hop.content_length || http10)) return &kBadLength;
  if (coded && hop.coding != Coding::chunked) return &kBadCoding;
  head.framing.has_body = head.framing.content_length != uint64_t{0};
  return nullptr;
}

// gunicorn passes on whatever body the application gives for a HEAD, 204 or 304, with or without a length.
bool may_be_followed_by_body(const HopFields& hop, bool to_head, const http::ResponseHead& head) {
  if (!to_head && http::status_allows_body(head.status)) return false;
  if (hop.coding != Coding::none) return true;
  return hop.content_length ? *hop.content_length > 0 : !head.is_interim();
}

}  // namespace

bool ResponseParser::scan(std::string_view input, uint64_t max_header) {
  // A server that speaks something else may never send an empty line.
  const bool is_http = kVersionPrefix.starts_with(input.substr(0, kVersionPrefix.size()));
  outcome_ = is_http ? scanner_.scan(input, max_header, Sender::backend) : SectionScanner::Outcome::malformed;
  return outcome_ != SectionScanner::Outcome::incomplete;
}

ResponseParser::Parsed ResponseParser::parse(std::string_view input, Asked asked, http::ResponseHead& head) {
  const SectionScanner scanned = std::exchange(scanner_, {});
  if (outcome_ == SectionScanner::Outcome::too_large) return {&kLargeHead};
  if (outcome_ == SectionScanner::Outcome::malformed) return {&kMalformed};
  if (scanned.lines() > kMaxFields + 1) return {&kManyFields};
  bool http10 = false;
  HopFields hop;
  head.fields.reserve(scanned.lines());
  if (!parse_status_line(take_line(input), head, http10) ||
      !parse_fields(input, Sender::backend, head.fields, hop)) {
    return {&kMalformed};
  }
  if (head.opens_tunnel() && !(asked.websocket && hop.websocket)) return {&kBadUpgrade};
  if (const Fault* fault = settle_framing(hop, http10, asked.head, head)) return {fault};
  Parsed parsed{.size = scanned.size(), .keep_alive = !hop.close && (!http10 || hop.keep_alive)};
  parsed.body_may_follow = may_be_followed_by_body(hop, asked.head, head);
  if (head.framing.has_body && !head.framing.content_length) {
    parsed.delimiter = hop.coding == Coding::chunked ? Delimiter::chunks : Delimiter::close;
  }
  return parsed;
}

}  // namespace proxyd::http1
