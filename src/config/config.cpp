#include "config/config.h"

#include "base/text.h"

namespace proxyd::config {

std::string Address::to_string() const {
  if (is_unix()) return concat("unix:", path);
  if (host.find(':') != std::string::npos) return concat('[', host, "]:", port);
  return concat(host, ':', port);
}

}  // namespace proxyd::config
