#pragma once

#include "protocol/http/fault.h"

// What can be wrong with a response's head, in any protocol.
namespace proxyd::http {

inline constexpr Fault kMalformedResponseHead{FaultKind::bad_response, "the response's head is malformed"};
inline constexpr Fault kBadResponseLength{FaultKind::bad_response,
                                          "the response's length is malformed or ambiguous"};
inline constexpr Fault kLargeResponseHead{FaultKind::response_head_too_large,
                                          "the response's head is too large", "backends.NAME.max_header"};
inline constexpr Fault kManyResponseFields{FaultKind::response_head_too_large,
                                           "the response has more than 1024 fields"};

}  // namespace proxyd::http
