#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/binder.h"
#include "config/pattern.h"
#include "request/routing/address_rules.h"

namespace proxyd::routing {

enum class Scheme : uint8_t { http, https };
constexpr std::string_view name_of(Scheme scheme) { return scheme == Scheme::https ? "https" : "http"; }

// The settings by which a route matches requests. An empty one matches anything.
struct Match {
  std::string listener;
  std::optional<Scheme> scheme;
  std::vector<std::string> hosts;  // as http::host_name() gives them, or "*.suffix"
  std::string path;                // a prefix: decoded, with no slash at its end
  std::optional<std::string> path_exact;
  std::optional<config::Pattern> path_regex;
  std::vector<std::string> methods;       // GET implies HEAD
  const AddressRules* clients = nullptr;  // only generated routes have this

  // A hash of the keys above, by which a route is recognised after a reload. It is never 0.
  uint64_t identity() const;
};

// The schema's rows for Match.
std::vector<config::Key> match_keys();
void check_match(config::Binder& binder, const config::Node& route, const Match& match);

}  // namespace proxyd::routing
