#include "protocol/http1/request_parser.h"

#include "protocol/http/target.h"
#include "protocol/http1/field_parser.h"
#include "protocol/http1/search.h"
#include "protocol/http1/upgrade.h"

namespace proxyd::http1 {
namespace {

using http::Fault;
using http::FaultKind;
using http::RequestHead;
using Coding = HopFields::Coding;

constexpr Fault kBadLineEnd{FaultKind::bad_request, "the head has a NUL, a bare CR or mixed line ends"};
constexpr Fault kBadLine{FaultKind::bad_request, "the request line is malformed"};
constexpr Fault kBadTarget{FaultKind::bad_request, "the request target is malformed"};
constexpr Fault kBadField{FaultKind::bad_request, "a header field is malformed"};
constexpr Fault kBadHost{FaultKind::bad_request, "Host is missing, repeated or malformed"};
constexpr Fault kBadLength{FaultKind::bad_request, "Content-Length is repeated or malformed"};
constexpr Fault kBadFraming{FaultKind::bad_request,
                            "Transfer-Encoding is malformed or makes the length ambiguous"};
constexpr Fault kLongTarget{FaultKind::target_too_long, "the request line is too long", "clients.max_header"};
constexpr Fault kBadExpectation{FaultKind::expectation_failed, "only 100-continue can be expected"};
constexpr Fault kLargeHead{FaultKind::header_too_large, "the head is too large", "clients.max_header"};
constexpr Fault kManyFields{FaultKind::header_too_large, "the head has more than 1024 fields"};
constexpr Fault kUnknownCoding{FaultKind::not_implemented, "the only transfer coding supported is chunked"};
constexpr Fault kConnect{FaultKind::not_implemented, "CONNECT is not supported"};
constexpr Fault kBadVersion{FaultKind::bad_version, "the version is not HTTP/1"};

constexpr size_t kLongestLoggedBadLine = 256;

struct RequestLine {
  std::string_view method;
  std::string_view target;
  http::Version version = http::Version::http11;
};

bool contains(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }

// Also consumes the spaces after the word.
std::string_view take_word(std::string_view& text) {
  const std::string_view word = take_until(text, ' ');
  while (text.starts_with(' ')) text.remove_prefix(1);
  return word;
}

const Fault* split_line(std::string_view text, RequestLine& line) {
  line.method = take_word(text);
  line.target = take_word(text);
  while (text.ends_with(' ')) text.remove_suffix(1);
  if (line.method.empty() || !http::kTokenChars.contains_all(line.method) || line.target.empty())
    return &kBadLine;
  if (text.size() != 8 || !text.starts_with("HTTP/") || !is_digit(text[5]) || text[6] != '.' ||
      !is_digit(text[7])) {
    return &kBadLine;
  }
  if (text[5] != '1') return &kBadVersion;
  line.version = text[7] == '0' ? http::Version::http10 : http::Version::http11;
  return nullptr;
}

bool has_web_scheme(std::string_view target) {
  return starts_with_ignoring_case(target, "http://") || starts_with_ignoring_case(target, "https://") ||
         starts_with_ignoring_case(target, "ws://") || starts_with_ignoring_case(target, "wss://");
}

const Fault* parse_absolute_target(std::string_view target, RequestHead& head) {
  if (!has_web_scheme(target)) return &kBadTarget;
  target.remove_prefix(target.find("//") + 2);
  head.authority = target.substr(0, target.find_first_of("/?"));
  target.remove_prefix(head.authority.size());
  head.target = target.starts_with('/') ? target : head.fields.arena().join({"/", target});
  return http::is_valid_authority(head.authority) ? nullptr : &kBadTarget;
}

const Fault* parse_line(RequestHead& head) {
  RequestLine line;
  if (const Fault* fault = split_line(head.line, line)) return fault;
  head.method = line.method;
  head.target = line.target;
  head.version = line.version;
  if (head.method == "CONNECT") return &kConnect;
  if (contains(head.target, '#') || contains(head.target, '\t') || has_control(head.target))
    return &kBadTarget;
  if (head.target.starts_with('/') || (head.target == "*" && head.method == "OPTIONS")) return nullptr;
  return parse_absolute_target(head.target, head);
}

const Fault* resolve_authority(const HopFields& hop, RequestHead& head) {
  if (hop.hosts == 0 && head.version == http::Version::http10) return nullptr;
  if (hop.hosts != 1 || !http::is_valid_authority(hop.host)) return &kBadHost;
  if (head.authority.empty()) head.authority = hop.host;
  return nullptr;
}

const Fault* resolve_framing(const HopFields& hop, RequestHead& head) {
  if (hop.bad_length) return &kBadLength;
  if (hop.coding == Coding::none) {
    head.framing = {hop.content_length.value_or(0) > 0, hop.content_length};
    return nullptr;
  }
  if (hop.content_length || hop.coding == Coding::malformed || head.version == http::Version::http10)
    return &kBadFraming;
  head.framing.has_body = true;
  return hop.coding == Coding::chunked ? nullptr : &kUnknownCoding;
}

void resolve_upgrade_offer(const HopFields& hop, RequestHead& head) {
  if (head.fields.find(http::FieldId::upgrade) == nullptr) return;
  filter_upgrade_offer(head.fields);
  if (!hop.upgrade || head.version == http::Version::http10) head.fields.remove(http::FieldId::upgrade);
}

RequestParser::Parsed parse_head(std::string_view text, RequestHead& head) {
  head.line = take_line(text);
  if (const Fault* fault = parse_line(head)) return {fault};
  HopFields hop;
  if (!parse_fields(text, Sender::client, head.fields, hop)) return {&kBadField};
  if (const Fault* fault = resolve_authority(hop, head)) return {fault};
  if (const Fault* fault = resolve_framing(hop, head)) return {fault};
  resolve_upgrade_offer(hop, head);
  if (head.version == http::Version::http10) return {.keep_alive = hop.keep_alive && !hop.close};
  if (hop.expectation == http::Expectation::unknown) return {&kBadExpectation};
  head.expects_continue = hop.expectation == http::Expectation::continue_100 && head.framing.has_body;
  head.accepts_trailers = hop.trailers;
  return {.keep_alive = !hop.close};
}

}  // namespace

bool RequestParser::scan(Slice& input, uint64_t max_header) {
  while (const size_t size = empty_line_size(input.view())) input.drop_front(size);
  // A binary protocol, such as TLS, may never send a line end.
  if (!input.empty() && is_control(input.view().front()) && input.view().front() != '\r') {
    fault_ = &kBadLine;
    return true;
  }
  const bool had_line = scanner_.lines() > 0;
  const SectionScanner::Outcome outcome = scanner_.scan(input.view(), max_header, LineEnds::uniform);
  const bool too_many = scanner_.lines() > kMaxFields + 1;
  if (outcome == SectionScanner::Outcome::complete && !too_many) return true;
  if (!had_line && scanner_.lines() > 0) {
    // Something that is not HTTP is refused now, rather than after a wait for an empty line.
    std::string_view text = input.view();
    RequestLine line;
    fault_ = split_line(take_line(text), line);
  }
  if (fault_ != nullptr) return true;
  if (too_many) {
    fault_ = &kManyFields;
  } else if (outcome == SectionScanner::Outcome::malformed) {
    fault_ = &kBadLineEnd;
  } else if (outcome == SectionScanner::Outcome::too_large) {
    fault_ = scanner_.lines() == 0 ? &kLongTarget : &kLargeHead;
  }
  return fault_ != nullptr;
}

RequestParser::Parsed RequestParser::parse(Slice& input, RequestHead& head) {
  const SectionScanner scanned = std::exchange(scanner_, {});
  Arena& arena = head.fields.arena();
  if (fault_ != nullptr) {
    std::string_view text = input.view().substr(0, kLongestLoggedBadLine);
    head.line = arena.copy(take_line(text));
    return {std::exchange(fault_, nullptr)};
  }
  head.fields.reserve(scanned.lines());
  const std::string_view text = arena.copy(input.view().substr(0, scanned.size()));
  input.drop_front(text.size());
  return parse_head(text, head);
}

}  // namespace proxyd::http1
