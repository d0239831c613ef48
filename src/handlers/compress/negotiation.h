#pragma once

#include <string>
#include <vector>

#include "protocol/http/accept_encoding.h"
#include "protocol/http/message.h"

namespace proxyd::compress {

// A route's `compress`.
struct Compress {
  std::vector<std::string>
      types;  // in lower case, such as "text/html" or "text/*"; none: the usual text types
};

// The coding that this response should get. Wherever another request could have got another, adds to Vary.
http::Coding negotiate(const Compress& settings, const http::RequestHead& request, http::ResponseHead& head);

// Makes the head describe the encoded body.
void mark_as_encoded(http::ResponseHead& head, http::Coding coding);

}  // namespace proxyd::compress
