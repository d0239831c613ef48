#include "protocol/http2/request_reader.h"

#include "protocol/http/target.h"

namespace proxyd::http2 {
namespace {

using http::Fault;
using http::FaultKind;
using http::FieldId;

constexpr Fault kBadMethod{FaultKind::bad_request, ":method is malformed"};
constexpr Fault kBadScheme{FaultKind::bad_request, ":scheme is neither http nor https"};
constexpr Fault kBadTarget{FaultKind::bad_request, "the request target is malformed"};
constexpr Fault kBadAuthority{FaultKind::bad_request, ":authority is malformed, or differs from Host"};
constexpr Fault kBadLength{FaultKind::bad_request, "Content-Length is repeated or malformed"};
constexpr Fault kLongTarget{FaultKind::target_too_long, ":path is too long", "clients.max_header"};
constexpr Fault kBadExpectation{FaultKind::expectation_failed, "only 100-continue can be expected"};
constexpr Fault kLargeList{FaultKind::header_too_large, "the header list is too large", "clients.max_header"};
constexpr Fault kManyFields{FaultKind::header_too_large, "the head has more than 1024 fields"};
constexpr Fault kConnect{FaultKind::not_implemented, "CONNECT is not supported"};

constexpr uint32_t kMaxFields = 1024;
// What RFC 9113, section 6.5.2, adds for each field in the size of a list.
constexpr size_t kFieldOverhead = 32;
constexpr size_t kUsualFields = 8;

}  // namespace

bool is_tolerable(std::string_view name, std::string_view value) {
  if (name.starts_with(':') || !http::is_field_text(value)) return false;
  const FieldId id = http::identify(name);
  if (id == FieldId::te) return equals_ignoring_case(trim(value), "trailers");
  return id == FieldId::expect || !http::is_connection_field(id);
}

RequestReader::RequestReader(http::RequestHead& head, uint64_t max_header)
    : head_(head), trailers_(head.fields.arena()), max_header_(max_header) {
  head_.version = http::Version::http2;
  head_.fields.reserve(kUsualFields);
}

bool RequestReader::add(std::string_view name, std::string_view value) {
  const bool is_pseudo = name.starts_with(':');
  section_size_ += name.size() + value.size() + kFieldOverhead;
  if (section_size_ > max_header_) {
    note(name == ":path" ? &kLongTarget : &kLargeList);
    return false;
  }
  if (!is_pseudo && ++field_count_ > kMaxFields) {
    note(&kManyFields);
    return false;
  }
  if (is_pseudo) {
    add_pseudo(name, value);
    return true;
  }
  Arena& arena = head_.fields.arena();
  const http::Field field{arena.copy(name), arena.copy(trim(value)), http::identify(name)};
  if (!has_head_) {
    add_to_head(field);
  } else if (field.id == FieldId::other) {
    // Some servers merge trailers into the head, so keep only fields that proxyd does not interpret.
    trailers_.add(field);
  }
  return true;
}

void RequestReader::add_pseudo(std::string_view name, std::string_view value) {
  Arena& arena = head_.fields.arena();
  if (name == ":method") {
    head_.method = arena.copy(value);
  } else if (name == ":path") {
    head_.target = arena.copy(value);
  } else if (name == ":authority") {
    head_.authority = arena.copy(value);
  } else if (name == ":scheme") {
    has_web_scheme_ = equals_ignoring_case(value, "https") || equals_ignoring_case(value, "http");
  }
}

void RequestReader::add_to_head(const http::Field& field) {
  switch (field.id) {
    case FieldId::host: host_ = field.value; return;
    case FieldId::te: head_.accepts_trailers = true; return;  // no other value gets this far
    case FieldId::content_length:
      head_.framing.content_length = parse_decimal(field.value);
      if (head_.framing.content_length.value_or(UINT64_MAX) >= ByteSize::unlimited().bytes) note(&kBadLength);
      return;
    case FieldId::expect:
      head_.expects_continue |= http::parse_expectation(field.value) == http::Expectation::continue_100;
      if (http::parse_expectation(field.value) == http::Expectation::unknown) note(&kBadExpectation);
      return;
    default:
      if (field.id == FieldId::cookie) ++cookie_count_;
      if (!http::is_connection_field(field.id)) head_.fields.add(field);
  }
}

void RequestReader::end_head(bool has_body) {
  has_head_ = true;
  section_size_ = field_count_ = 0;
  if (head_.authority.empty()) head_.authority = host_;
  head_.framing.has_body = has_body;
  head_.expects_continue &= has_body;
  if (cookie_count_ > 1) join_cookies();
  write_line();
  note(check_head());
}

void RequestReader::write_line() {
  if (!head_.line.empty() || head_.method.empty()) return;
  const std::string_view target = head_.method == "CONNECT" ? head_.authority : head_.target;
  head_.line = head_.fields.arena().join({head_.method, " ", target, " HTTP/2.0"});
}

const Fault* RequestReader::check_head() const {
  if (head_.method.empty() || !http::kTokenChars.contains_all(head_.method)) return &kBadMethod;
  if (head_.method == "CONNECT") return &kConnect;
  if (!has_web_scheme_) return &kBadScheme;
  if (!http::is_valid_target(head_.target, head_.method)) return &kBadTarget;
  const bool agree = host_.empty() || equals_ignoring_case(host_, head_.authority);
  return agree && http::is_valid_authority(head_.authority) ? nullptr : &kBadAuthority;
}

void RequestReader::join_cookies() {
  const std::string_view all = head_.fields.joined("cookie");
  head_.fields.remove(FieldId::cookie);
  head_.fields.add({"cookie", trim(all), FieldId::cookie});
}

}  // namespace proxyd::http2
