#pragma once

#include <string>
#include <string_view>

#include "handlers/jobs/job.h"
#include "protocol/http/message.h"

// The stored form of HTTP heads, which is part of the store format. A head is a record (see record.h) that
// holds the parts of the start line, then any CGI variables with a colon before each name, and then each
// field's name and value.
namespace proxyd::jobs {

std::string pack(const http::RequestHead& head);
std::string pack(const http::ResponseHead& head);
// Fills `head` with views of `packed`, and leaves its framing unset. Returns false if the record is damaged,
// or the head would not be valid to send.
bool unpack(std::string_view packed, http::RequestHead& head);
bool unpack(std::string_view packed, http::ResponseHead& head);

// Returns the SHA-256 of both parts joined, in hexadecimal.
std::string digest(std::string_view front, std::string_view rest = {});
// Returns a digest of the method, the body, and the target as the client sent it.
std::string fingerprint_of(const Content& request, std::string_view sent_target);

}  // namespace proxyd::jobs
