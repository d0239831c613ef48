// A PROXY header is decided at one byte, within its bound, and nothing after that byte changes the result.
// So every split of the input gives the same.
#include "frontend/proxy_header.h"

#include "support/input.h"

void proxyd::fuzz::check_input(std::string_view bytes) {
  using namespace proxyd::frontend;
  using Outcome = ProxyHeader::Outcome;
  const size_t size = bytes.size();
  const ProxyHeader whole = parse_proxy_header(bytes);

  size_t undecided = 0;
  while (undecided <= size && parse_proxy_header(bytes.substr(0, undecided)) == ProxyHeader{}) ++undecided;
  PROXYD_CHECK(undecided > 0 && undecided <= kLongestProxyHeader);
  for (size_t length = undecided; length <= size; ++length)
    PROXYD_CHECK(parse_proxy_header(bytes.substr(0, length)) == whole);

  if (whole.outcome == Outcome::complete) {
    PROXYD_CHECK(whole.size == undecided);
    PROXYD_CHECK(whole.client ? !whole.client->is_unix() : whole.server_port == 0);
  } else {
    PROXYD_CHECK(whole == ProxyHeader{.outcome = whole.outcome});
  }
  // Another protocol is refused at its first byte.
  if (size > 0 && bytes[0] != 'P' && bytes[0] != '\r')
    PROXYD_CHECK(whole.outcome == Outcome::malformed && undecided == 1);
}
