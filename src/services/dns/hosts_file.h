#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/os/ip_address.h"

namespace proxyd::dns {

// The names of a hosts file. c-ares would read the file at each lookup, on the loop.
class HostsFile {
 public:
  HostsFile() = default;
  explicit HostsFile(std::string_view text);

  // `name` is in lower case. Names under `localhost` always have an address (RFC 6761).
  std::vector<os::IpAddress> find(std::string_view name) const;

 private:
  void add_line(std::string_view line);

  std::unordered_map<std::string, std::vector<os::IpAddress>> addresses_;
};

}  // namespace proxyd::dns
