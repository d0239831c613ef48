#pragma once

#include <string>
#include <vector>

#include "core/base/units.h"
#include "protocol/http/message.h"
#include "protocol/http/ranges.h"

namespace proxyd::http {

// One part of a response body: literal text, followed by a range of the representation. Either may be empty.
struct BodyPart {
  std::string text;
  ByteRange range;
};

// Turns the head of a whole `size`-byte representation into that of a 206 for `ranges`, or of a 416 if there
// are none. The caller sets the framing. The boundary of a multipart body is made from `now`.
std::vector<BodyPart> select_ranges(const std::vector<ByteRange>& ranges, uint64_t size, WallTime now,
                                    ResponseHead& head);

uint64_t length_of(const std::vector<BodyPart>& parts);

}  // namespace proxyd::http
