#include "config/config.h"

#include "core/base/text.h"

namespace proxyd::config {

std::string Address::to_string() const {
  if (is_unix()) return concat("unix:", path);
  if (host.find(':') != std::string::npos) return concat('[', host, "]:", port);
  return concat(host, ':', port);
}

std::string Address::to_string_with_scheme() const { return concat(tls ? "https://" : "", to_string()); }

bool Backend::has_tls_server() const {
  return std::ranges::any_of(servers, [](const Server& server) { return server.address.tls; });
}

}  // namespace proxyd::config
