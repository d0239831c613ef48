#pragma once

#include <string>
#include <string_view>

#include "handlers/jobs/job.h"
#include "protocol/http/message.h"

// Heads as they are stored, which is part of the format: a record (record.h) of the first line's parts, then
// each field's name and value.
namespace proxyd::jobs {

std::string pack(const http::RequestHead& head);
std::string pack(const http::ResponseHead& head);
// The head gets views of `packed`, and no framing. False if it is damaged, or could not be sent as it is.
bool unpack(std::string_view packed, http::RequestHead& head);
bool unpack(std::string_view packed, http::ResponseHead& head);

// SHA-256, in hexadecimal.
std::string digest(std::string_view front, std::string_view rest = {});
// A digest of the method and body, and of the target as the client sent it.
std::string fingerprint_of(const Content& request, std::string_view sent_target);

}  // namespace proxyd::jobs
