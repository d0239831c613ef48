// A PROXY header is decided at one byte, within its bound, and nothing after that byte changes the result.
// So every split of the input gives the same.
#include "net/proxy_header.h"

#include "base/check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace proxyd::net;
  using Outcome = ProxyHeader::Outcome;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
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
  return 0;
}
