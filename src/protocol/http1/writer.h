#pragma once

#include <string_view>

#include "core/base/chain.h"
#include "protocol/http/message.h"
#include "protocol/http1/body_decoder.h"

namespace proxyd::http1 {

// What a response says in its Connection field.
enum class Persistence : uint8_t { implied, keep_alive, close };

// Always HTTP/1.1. A body of unknown length is chunked.
void write_request_head(Chain& out, const http::RequestHead& head, std::string_view default_authority,
                        bool keep_alive);
void write_response_head(Chain& out, const http::ResponseHead& head, Delimiter delimiter,
                         Persistence persistence);
void write_data(Chain& out, Slice bytes, Delimiter delimiter);
void write_end(Chain& out, const http::Fields& trailers, Delimiter delimiter);

Delimiter delimiter_of(const http::RequestHead& head);

}  // namespace proxyd::http1
