#pragma once

#include <string_view>

#include "protocol/http/fields.h"

// Which protocols a connection may switch to.
namespace proxyd::http1 {

// Leaves a request with one Upgrade field, of the protocols that a backend may be offered, or with none.
void screen_offer(http::Fields& request);

// Whether a 101 with these fields names a protocol, and only protocols from the list `offer`.
bool accepts_offer(const http::Fields& response, std::string_view offer);

}  // namespace proxyd::http1
