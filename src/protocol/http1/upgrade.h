#pragma once

#include <string_view>

#include "protocol/http/fields.h"

// Which protocols a connection may switch to.
namespace proxyd::http1 {

// Reduces a request's Upgrade fields to one that lists only the protocols that may be offered to a backend,
// or to none.
void filter_upgrade_offer(http::Fields& request);

// Whether a 101 with these fields names a protocol, and only protocols from the list `offer`.
bool accepts_offer(const http::Fields& response, std::string_view offer);

}  // namespace proxyd::http1
