#include "handlers/cache/conditional.h"

#include "protocol/http/conditions.h"
#include "protocol/http/date.h"

namespace proxyd::cache {
namespace {

using Parts = std::vector<http::BodyPart>;

Parts become_not_modified(http::ResponseHead& head) {
  head.status = 304;
  head.reason = http::reason_phrase(head.status);
  head.framing = {};
  for (const std::string_view name :
       {"Content-Type", "Content-Encoding", "Content-Language", "Accept-Ranges"})
    head.fields.remove(name);
  return {};
}

}  // namespace

void remove_conditions(http::Fields& request) {
  request.remove_if([](const http::Field& field) { return http::is_precondition_or_range(field.name); });
}

std::optional<uint64_t> start_of_range(const http::Fields& request) {
  constexpr uint64_t kAnySize = uint64_t{1} << 62U;
  const auto ranges = http::parse_ranges(request.joined("Range"), kAnySize);
  if (!ranges || ranges->size() != 1 || ranges->front().offset > kAnySize / 2) return {};
  return ranges->front().offset;
}

std::optional<Parts> narrow(const request::Request& request, const RequestFacts& facts,
                            http::ResponseHead& head) {
  if ((!facts.has_conditions && !facts.has_range) || head.status >= 300) return {};
  const http::RequestHead& asked = *request.upstream_head;
  const http::Validators validators{head.fields.joined("ETag"),
                                    http::parse_date(head.fields.joined("Last-Modified"))};
  if (facts.has_conditions) {
    http::Validators with_date = validators;
    if (!with_date.last_modified)
      with_date.last_modified = http::parse_date(head.fields.value_of(http::FieldId::date));
    if (http::check_preconditions(asked.fields, with_date) == http::Precondition::not_modified)
      return become_not_modified(head);
  }
  const std::optional<uint64_t> size = head.framing.content_length;
  if (!facts.has_range || head.status != 200 || !size || asked.is_head() ||
      !http::range_applies(asked.fields, validators))
    return {};
  const auto ranges = http::parse_ranges(asked.fields.joined("Range"), *size);
  if (!ranges) return {};
  head.fields.remove("Content-Range");
  Parts parts = http::select_ranges(*ranges, *size, request.received_at, head);
  // The next cache must not keep a 416 for as long as the response.
  if (parts.empty()) {
    for (const std::string_view name : {"Cache-Control", "CDN-Cache-Control", "Expires"})
      head.fields.remove(name);
  }
  head.framing = {!parts.empty(), http::length_of(parts)};
  return parts;
}

}  // namespace proxyd::cache
