#pragma once

#include <string_view>

#include "http/fault.h"
#include "http/message.h"

namespace proxyd::proxy {

// Fills in `head`, but for its framing, and returns the body. The text goes in the head's arena.
std::string_view describe_fault(const http::Fault& fault, http::ResponseHead& head);

}  // namespace proxyd::proxy
