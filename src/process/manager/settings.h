#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "process/manager/acme/challenge_type.h"
#include "services/tls/client.h"

namespace proxyd::manager {

// The parts of a config that the certificate manager uses.
struct Settings {
  // This parses the config and reads the system's CAs, so call it off the loop.
  static Result<Settings> build(std::string_view wire);

  // The kinds of challenge that can prove this name, best first.
  std::vector<ChallengeType> challenge_types_for(const std::string& name) const;

  config::Acme acme;
  std::vector<std::string> names;
  std::string folder;  // the path of the certificates
  std::vector<ChallengeType> challenge_types;
  // Digests of the settings that a failure of the account, or of an order, may be due to.
  std::string account_digest;
  std::string order_digest;

  tls::ClientContext trust;                  // null if every name is local
  std::optional<config::RedisServer> fleet;  // none if every name is local
  std::vector<config::Address> name_servers;
  config::LogLevel log_level{};
  Duration slow_callback{};
};

}  // namespace proxyd::manager
