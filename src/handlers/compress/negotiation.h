#pragma once

#include <string>
#include <vector>

#include "protocol/http/accept_encoding.h"
#include "protocol/http/message.h"

namespace proxyd::compress {

// A route's `compress`.
struct Compress {
  // Media types in lower case, such as "text/html" or "text/*". If it is empty, the default types are used.
  std::vector<std::string> types;
};

// The coding that negotiate() would choose.
http::Coding coding_for(const Compress& settings, const http::RequestHead& request,
                        const http::ResponseHead& head);
// Chooses the response's coding. Adds Accept-Encoding to Vary if another request could get another coding.
http::Coding negotiate(const Compress& settings, const http::RequestHead& request, http::ResponseHead& head);

// Updates the head to describe the compressed body.
void mark_as_encoded(http::ResponseHead& head, http::Coding coding);

}  // namespace proxyd::compress
