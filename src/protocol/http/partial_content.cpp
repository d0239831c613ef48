#include "protocol/http/partial_content.h"

namespace proxyd::http {
namespace {

std::string content_range(const ByteRange& range, uint64_t size) {
  return concat("bytes ", range.offset, '-', range.offset + range.length - 1, '/', size);
}

std::vector<BodyPart> build_multipart(const std::vector<ByteRange>& ranges, uint64_t size, WallTime now,
                                      Fields& fields) {
  const std::string boundary = concat("part-", (size ^ now.time_since_epoch().count()) * 0x9e3779b97f4a7c15U);
  const std::string_view type = fields.value_of(FieldId::content_type);
  const std::string type_line = type.empty() ? "" : concat("\r\nContent-Type: ", type);
  fields.remove(FieldId::content_type);
  fields.add("Content-Type", fields.arena().join({"multipart/byteranges; boundary=", boundary}));
  std::vector<BodyPart> parts;
  parts.reserve(ranges.size() + 1);
  for (const ByteRange& range : ranges) {
    parts.push_back({concat(parts.empty() ? "--" : "\r\n--", boundary, type_line,
                            "\r\nContent-Range: ", content_range(range, size), "\r\n\r\n"),
                     range});
  }
  parts.push_back({concat("\r\n--", boundary, "--\r\n"), {}});
  return parts;
}

}  // namespace

std::vector<BodyPart> select_ranges(const std::vector<ByteRange>& ranges, uint64_t size, WallTime now,
                                    ResponseHead& head) {
  Fields& fields = head.fields;
  head.status = ranges.empty() ? 416 : 206;
  head.reason = reason_phrase(head.status);
  if (ranges.size() > 1) return build_multipart(ranges, size, now, fields);
  if (ranges.size() == 1) {
    fields.add("Content-Range", fields.arena().copy(content_range(ranges.front(), size)));
    return {{{}, ranges.front()}};
  }
  fields.remove(FieldId::content_type);
  fields.remove("Content-Encoding");
  fields.add("Content-Range", fields.arena().join({"bytes */", Digits(size).view()}));
  return {};
}

uint64_t length_of(const std::vector<BodyPart>& parts) {
  uint64_t length = 0;
  for (const BodyPart& part : parts) length += part.text.size() + part.range.length;
  return length;
}

}  // namespace proxyd::http
