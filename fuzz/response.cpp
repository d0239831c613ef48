// Any split of a backend's bytes gives the same responses, and what is written for a client, in any version
// of HTTP, reads back as exactly one, equal, response.
#include "support/clients.h"

namespace proxyd::fuzz {
namespace {

void check_answers_to(RequestInfo request_info, std::string_view bytes) {
  Feed at_once(bytes, kAllAtOnce);
  const std::vector<Response> responses = read_responses(at_once, request_info);
  for (const size_t piece : piece_sizes(bytes)) {
    Feed feed(bytes, piece);
    PROXYD_CHECK(read_responses(feed, request_info) == responses);
  }
  for (const Response& response : responses) {
    if (!response.body.whole) continue;
    PROXYD_CHECK(response.status != 101 || !request_info.upgrade_offer.empty());
    check_sent_to_any_client(response, request_info);
  }
}

}  // namespace

void check_input(std::string_view bytes) {
  check_answers_to({.upgrade_offer = "websocket, SPDY/3.1"}, bytes);
  check_answers_to({.head = true}, bytes);
}

}  // namespace proxyd::fuzz
