#pragma once

#include <string_view>

#include "protocol/http/fault.h"
#include "protocol/http/message.h"

namespace proxyd::request {

// Fills in `head`, apart from its framing and date, and returns the body. The text goes in the head's arena.
std::string_view make_error_response(const http::Fault& fault, http::ResponseHead& head);

}  // namespace proxyd::request
