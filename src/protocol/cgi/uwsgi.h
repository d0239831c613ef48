#pragma once

#include "core/base/chain.h"
#include "protocol/http/fields.h"

// A uwsgi request is one packet of variables and then the bare body. The response is in HTTP/1.
namespace proxyd::cgi::uwsgi {

// Returns false, and writes nothing, if the variables do not fit in a packet.
[[nodiscard]] bool write_head(Chain& out, const http::Fields& variables);

}  // namespace proxyd::cgi::uwsgi
