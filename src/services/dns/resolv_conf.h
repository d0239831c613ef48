#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.h"
#include "core/os/socket_address.h"

namespace proxyd::dns {

// resolv.conf, parsed as glibc does. c-ares's parser is not used, since it reads the file only once, and
// treats tabs and the root domain differently.
struct ResolvConf {
  static constexpr size_t kMaxServers = 3;
  static constexpr size_t kMaxDomains = 32;

  // The inputs to the configuration other than the file.
  struct Environment {
    static Environment of_process();

    std::optional<std::string> local_domain;  // LOCALDOMAIN
    std::string options;                      // RES_OPTIONS
    std::string host_name;
  };

  // Ignores anything that it does not understand.
  static ResolvConf parse(std::string_view text, const Environment& environment);

  // Returns the fully qualified names to try, in order, without duplicates or trailing dots.
  std::vector<std::string> candidates_for(std::string_view name) const;

  bool operator==(const ResolvConf&) const = default;

  std::vector<os::SocketAddress> servers;  // at least one
  std::vector<std::string> search;         // an empty string is the root domain
  uint64_t ndots = 1;
  Duration timeout = std::chrono::seconds(5);
  bool use_tcp = false;
  bool no_aaaa = false;
  bool no_tld_query = false;
};

}  // namespace proxyd::dns
