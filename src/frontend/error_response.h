#pragma once

#include <string_view>

#include "config/route.h"
#include "protocol/http/fault.h"
#include "protocol/http/message.h"

namespace proxyd::frontend {

// Fills in `head`, but for its framing, and returns the body. The text goes in the head's arena.
std::string_view describe_fault(const http::Fault& fault, http::ResponseHead& head);

// Puts the operator's page in place of that body, if there is one for the status.
std::string_view use_error_page(const config::RouteOptions& options, http::ResponseHead& head,
                                std::string_view body);

}  // namespace proxyd::frontend
