#include "config/config.h"

#include <unordered_set>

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

std::vector<const Attachment*> Config::certificate_files() const {
  std::vector<const Attachment*> files;
  std::unordered_set<std::string_view> paths;
  const auto add = [&](const std::vector<Certificate>& list) {
    for (const Certificate& certificate : list) {
      if (certificate.is_present() && paths.insert(certificate.cert.path).second)
        files.push_back(&certificate.cert);
    }
  };
  for (const Listener& listener : listeners) {
    if (!listener.tls) continue;
    add(listener.tls->certificates);
    add(certificates);
  }
  return files;
}

}  // namespace proxyd::config
