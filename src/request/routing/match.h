#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/binder.h"
#include "config/pattern.h"
#include "request/conditions.h"
#include "request/routing/address_rules.h"
#include "request/routing/watched_file.h"

namespace proxyd::routing {

enum class Scheme : uint8_t { http, https };
constexpr std::string_view name_of(Scheme scheme) { return scheme == Scheme::https ? "https" : "http"; }

// One of the paths that a route matches.
struct PathRule {
  // In the order of the keys `path`, `path_prefix`, `path_exact` and `path_regex`.
  enum class Kind : uint8_t { segments, bytes, exact, regex };

  bool matches_all() const { return kind == Kind::segments && text.empty(); }
  bool is_exact() const { return kind == Kind::exact; }
  bool is_regex() const { return kind == Kind::regex; }
  // What every path that matches starts with, or nothing for an expression.
  std::string_view literal() const { return is_regex() ? std::string_view() : text; }

  Kind kind = Kind::segments;
  std::string text;  // a decoded path, with no slash at its end if it is for segments, or the expression
  config::Pattern regex;
};

// One of the hosts that a route matches.
struct HostRule {
  enum class Kind : uint8_t { exact, suffix, prefix, regex };

  bool accepts(std::string_view host) const;
  // The text without its star, such as ".example.com" or "auth.".
  std::string_view literal() const;

  Kind kind = Kind::exact;
  std::string text;  // a name as http::host_name() gives it, "*.suffix", "prefix.*" or "~expression"
  config::Pattern regex;
};

// The settings by which a route matches requests. An empty one matches anything.
struct Match {
  std::string name;
  std::string_view action;        // the key of its action
  std::optional<uint32_t> index;  // in Config::routes, of this route or the one that it was generated from

  std::string listener;
  std::optional<Scheme> scheme;
  std::vector<HostRule> hosts;
  std::vector<PathRule> paths;
  std::vector<std::string> methods;  // GET implies HEAD
  std::optional<os::AddressSet> client;
  std::string client_text;
  request::Conditions when;
  request::Conditions unless;
  std::shared_ptr<const WatchedFile> when_file;
  bool is_internal = false;
  const AddressRules* admitted_by = nullptr;  // only generated routes have this

  // Whether the route has hosts, and all can be looked up in a table.
  bool has_indexed_hosts() const;
  // `paths`, or else one rule that matches all.
  std::span<const PathRule> path_rules() const;
  // A hash of the keys above, by which a route is recognised after a reload. It is never 0.
  uint64_t identity() const;
  // What identity() hashes. Unlike that hash, it is the same in every build.
  std::string identity_text() const;
};

// Defines the named groups of all the routes' expressions as variables. It runs before any key is bound,
// because maps, the log and `route_defaults` may use them too.
void define_route_groups(config::Binder& binder, const config::Node& root);

// The schema's rows for Match.
std::vector<config::Key> match_keys();
void check_match(config::Binder& binder, const config::Node& route, const Match& match);

}  // namespace proxyd::routing
