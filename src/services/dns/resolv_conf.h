#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.h"
#include "core/os/socket_address.h"

namespace proxyd::dns {

// What resolv.conf means to glibc. c-ares reads it only once, and differs over tabs and the root domain.
struct ResolvConf {
  static constexpr size_t kMostServers = 3;
  static constexpr size_t kMostDomains = 32;

  // What has a say besides the file.
  struct Environment {
    static Environment of_process();

    std::optional<std::string> local_domain;  // LOCALDOMAIN
    std::string options;                      // RES_OPTIONS
    std::string host_name;
  };

  // What it does not understand is ignored.
  static ResolvConf parse(std::string_view text, const Environment& environment);

  // The full names to ask for, in order, each once and without its last dot.
  std::vector<std::string> candidates_for(std::string_view name) const;

  bool operator==(const ResolvConf&) const = default;

  std::vector<os::SocketAddress> servers;  // at least one
  std::vector<std::string> search;         // the root is empty
  uint64_t ndots = 1;
  Duration timeout = std::chrono::seconds(5);
  bool use_tcp = false;
  bool no_aaaa = false;
  bool no_tld_query = false;
};

}  // namespace proxyd::dns
