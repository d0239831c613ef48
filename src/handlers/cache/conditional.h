#pragma once

#include "handlers/cache/request_facts.h"
#include "protocol/http/partial_content.h"

// Answers a client's conditions and ranges from a whole response: RFC 9111, section 4.3.2.
namespace proxyd::cache {

// Makes the request one for the whole response, whatever the client already has.
void remove_conditions(http::Fields& request);

// Where a request's only range starts, or nothing if it has several, or counts from the end.
std::optional<uint64_t> start_of_range(const http::Fields& request);

// Turns `head` into a 304, a 206 or a 416 if the request calls for one, and returns the parts of its body.
// Returns nothing if the whole response is to be sent. Ranges need `head` to have a length.
std::optional<std::vector<http::BodyPart>> narrow(const request::Request& request, const RequestFacts& facts,
                                                  http::ResponseHead& head);

}  // namespace proxyd::cache
