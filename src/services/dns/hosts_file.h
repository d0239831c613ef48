#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/os/ip_address.h"

namespace proxyd::dns {

// A parsed hosts file. c-ares is not used for this, since it would read the file on the loop at each lookup.
class HostsFile {
 public:
  HostsFile() = default;
  explicit HostsFile(std::string_view text);

  // `name` must be in lower case. Names under `localhost` always resolve (RFC 6761).
  std::vector<os::IpAddress> find(std::string_view name) const;

 private:
  void add_line(std::string_view line);

  std::unordered_map<std::string, std::vector<os::IpAddress>> addresses_;
};

}  // namespace proxyd::dns
