#include "protocol/http1/response_parser.h"

#include "protocol/http/response_faults.h"
#include "protocol/http1/field_parser.h"
#include "protocol/http1/upgrade.h"

namespace proxyd::http1 {
namespace {

using http::Fault;
using http::FaultKind;
using Coding = HopFields::Coding;

constexpr Fault kBadCoding{FaultKind::bad_response_coding, "the response's transfer coding is not chunked"};
constexpr Fault kBadUpgrade{FaultKind::upgrade_failed,
                            "the backend switched to a protocol that was not offered"};

constexpr std::string_view kVersionPrefix = "HTTP/";
constexpr size_t kVersionSize = 8;
constexpr size_t kCodeSize = 3;
constexpr int kMostEmptyLines = 8;

struct StatusLine {
  bool http11 = false;  // or a later HTTP/1
  bool irregular = false;
};

std::string_view without_empty_lines(std::string_view input) {
  for (int count = 0; count < kMostEmptyLines; ++count) input.remove_prefix(empty_line_size(input));
  return input;
}

// Returns empty unless the next word has this size. Also consumes the space after the word.
std::string_view take_word(std::string_view& text, size_t size) {
  if (text.size() < size || (text.size() > size && !is_blank(text[size]))) return {};
  const std::string_view word = text.substr(0, size);
  text = trim(text.substr(size));
  return word;
}

std::optional<StatusLine> parse_status_line(std::string_view line, http::ResponseHead& head) {
  head.reason = line;
  const std::string_view version = take_word(head.reason, kVersionSize);
  if (!version.starts_with(kVersionPrefix) || !is_digit(version[5]) || version[6] != '.' ||
      !is_digit(version[7])) {
    return {};
  }
  head.status = static_cast<uint16_t>(parse_decimal(take_word(head.reason, kCodeSize)).value_or(0));
  if (head.status < 100) return {};
  // Only the gaps around the code count. Some servers always leave out the reason, or put a space after it.
  const std::string_view start = line.substr(0, kVersionSize + kCodeSize + 3);
  const bool has_single_spaces =
      start.find("  ") == std::string_view::npos && start.find('\t') == std::string_view::npos;
  const bool http1 = version[5] == '1';
  return StatusLine{.http11 = http1 && version[7] != '0', .irregular = !http1 || !has_single_spaces};
}

// Chunks override a length, as in RFC 9112, section 6.3.
const Fault* resolve_framing(const HopFields& hop, bool to_head, http::ResponseHead& head) {
  if (hop.bad_length) return &http::kBadResponseLength;
  const bool coded = hop.coding != Coding::none;
  if (!coded && head.status >= 200 && head.status != 204) head.framing.content_length = hop.content_length;
  if (to_head || !http::status_allows_body(head.status)) return nullptr;
  if (coded && hop.coding != Coding::chunked) return &kBadCoding;
  head.framing.has_body = head.framing.content_length != uint64_t{0};
  return nullptr;
}

bool has_irregular_framing(const HopFields& hop, const StatusLine& line, uint16_t status) {
  if (hop.coding != Coding::none) return hop.content_length || !line.http11 || status < 200;
  return status < 200 && hop.content_length > 0U;
}

// gunicorn passes on whatever body the application gives for a HEAD, 204 or 304, with or without a length.
bool may_be_followed_by_body(const HopFields& hop, bool to_head, uint16_t status) {
  if (status < 200 || (!to_head && http::status_allows_body(status))) return false;
  return hop.coding != Coding::none || hop.content_length != 0U;
}

}  // namespace

bool ResponseParser::scan(std::string_view input, uint64_t max_header) {
  input = without_empty_lines(input);
  if (input == "\r") return false;
  // A server that speaks another protocol may never send an empty line.
  const bool is_http = kVersionPrefix.starts_with(input.substr(0, kVersionPrefix.size()));
  outcome_ = is_http ? scanner_.scan(input, max_header, LineEnds::any) : SectionScanner::Outcome::malformed;
  return outcome_ != SectionScanner::Outcome::incomplete;
}

ResponseParser::Parsed ResponseParser::parse(std::string_view input, RequestInfo request_info,
                                             http::ResponseHead& head) {
  const SectionScanner scanned = std::exchange(scanner_, {});
  if (outcome_ == SectionScanner::Outcome::too_large) return {&http::kLargeResponseHead};
  if (outcome_ == SectionScanner::Outcome::malformed) return {&http::kMalformedResponseHead};
  if (scanned.lines() > kMaxFields + 1) return {&http::kManyResponseFields};
  std::string_view text = without_empty_lines(input);
  const size_t skipped = input.size() - text.size();
  HopFields hop;
  head.fields.reserve(scanned.lines());
  const std::optional<StatusLine> line = parse_status_line(take_line(text), head);
  if (!line || !parse_fields(text, Sender::backend, head.fields, hop)) return {&http::kMalformedResponseHead};
  if (head.opens_tunnel() && !accepts_offer(head.fields, request_info.upgrade_offer)) return {&kBadUpgrade};
  if (!head.opens_tunnel() && head.status != 426) head.fields.remove(http::FieldId::upgrade);
  if (const Fault* fault = resolve_framing(hop, request_info.head, head)) return {fault};
  irregular_ |= skipped > 0 || scanned.has_bare_lf() || line->irregular || hop.irregular ||
                has_irregular_framing(hop, *line, head.status);
  Parsed parsed{.size = skipped + scanned.size(),
                .keep_alive = !irregular_ && !hop.close && (line->http11 || hop.keep_alive)};
  parsed.body_may_follow = may_be_followed_by_body(hop, request_info.head, head.status);
  if (head.framing.has_body && !head.framing.content_length) {
    parsed.delimiter = hop.coding == Coding::chunked ? Delimiter::chunks : Delimiter::close;
    head.framing.ends_at_close = parsed.delimiter == Delimiter::close;
  }
  return parsed;
}

}  // namespace proxyd::http1
