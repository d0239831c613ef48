#pragma once

#include "config/route.h"
#include "protocol/http/accept_encoding.h"
#include "protocol/http/message.h"

namespace proxyd::compress {

// Adds Accept-Encoding to Vary, unless that covers it.
void vary_by_coding(http::Fields& fields);

// The coding that this response should get. Wherever another request could have got another, adds to Vary.
http::Coding negotiate(const config::Compress& settings, const http::RequestHead& request,
                       http::ResponseHead& head);

// Makes the head describe the encoded body.
void mark_as_encoded(http::ResponseHead& head, http::Coding coding);

}  // namespace proxyd::compress
