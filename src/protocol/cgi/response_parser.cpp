#include "protocol/cgi/response_parser.h"

#include <algorithm>

#include "protocol/http/response_faults.h"
#include "protocol/http1/field_parser.h"

namespace proxyd::cgi {
namespace {

using Outcome = http1::SectionScanner::Outcome;

constexpr http::Fault kBadStatus{http::FaultKind::bad_response,
                                 "the response's Status is malformed, or is below 200"};
constexpr size_t kCodeSize = 3;

bool is_status(const http::Field& field) { return equals_ignoring_case(field.name, "Status"); }

bool read_status(http::ResponseHead& head) {
  const http::Field* const field = std::ranges::find_if(head.fields, is_status);
  if (field == head.fields.end()) {
    head.status = head.fields.find(http::FieldId::location) != nullptr ? 302 : 200;
  } else {
    const std::string_view text = field->value;
    if (text.size() > kCodeSize && !is_blank(text[kCodeSize])) return false;
    head.status = static_cast<uint16_t>(parse_decimal(text.substr(0, kCodeSize)).value_or(0));
    if (head.status < 200) return false;
    head.reason = trim(text.substr(kCodeSize));
    head.fields.remove_if(is_status);
  }
  if (head.reason.empty()) head.reason = http::reason_phrase(head.status);
  return true;
}

}  // namespace

bool ResponseParser::scan(std::string_view input, uint64_t max_header) {
  outcome_ = scanner_.scan(input, max_header, http1::LineEnds::any);
  return outcome_ != Outcome::incomplete;
}

const http::Fault* ResponseParser::parse(std::string_view input, bool to_head,
                                         http::ResponseHead& head) const {
  if (outcome_ == Outcome::too_large) return &http::kLargeResponseHead;
  if (outcome_ != Outcome::complete) return &http::kMalformedResponseHead;
  if (scanner_.lines() > http1::kMaxFields) return &http::kManyResponseFields;
  http1::HopFields hop;
  head.fields.reserve(scanner_.lines() + 1);
  if (!http1::parse_fields(input.substr(0, size()), http1::Sender::backend, head.fields, hop))
    return &http::kMalformedResponseHead;
  if (!read_status(head)) return &kBadStatus;
  if (hop.bad_length) return &http::kBadResponseLength;
  if (head.status != 426) head.fields.remove(http::FieldId::upgrade);
  // A script's output is never chunked. One that says so has copied the header from a response that it has
  // decoded, so its length may be wrong too.
  if (hop.coding == http1::HopFields::Coding::none && head.status != 204)
    head.framing.content_length = hop.content_length;
  head.framing.has_body =
      !to_head && http::status_allows_body(head.status) && head.framing.content_length != uint64_t{0};
  return nullptr;
}

}  // namespace proxyd::cgi
