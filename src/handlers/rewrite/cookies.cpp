#include "handlers/rewrite/cookies.h"

#include <algorithm>
#include <array>

#include "config/wording.h"
#include "request/routing/matcher.h"
#include "request/template_schema.h"

namespace proxyd::rewrite {
namespace {

using request::Request;
using request::Template;

constexpr auto kFlags = std::to_array<std::string_view>(
    {"Secure", "HttpOnly", "SameSite=Lax", "SameSite=Strict", "SameSite=None", "Partitioned"});

std::string_view attribute_name(std::string_view attribute) {
  return trim(attribute.substr(0, attribute.find('=')));
}
std::string_view without_end_slash(std::string_view path) {
  return path.substr(0, path.size() - (path.ends_with('/') ? 1 : 0));
}
std::string_view without_start_dot(std::string_view domain) {
  return domain.substr(domain.starts_with('.') ? 1 : 0);
}

// A semicolon from a client's text would start another attribute.
std::string_view expand_attribute(const Template& to, const Request& request) {
  const std::string_view value = to.expand(request, Template::Use::header);
  return value.substr(0, value.find(';'));
}

std::string_view new_path(const CookieRules& rules, std::string_view path, const Request& request) {
  for (const auto& [from, to] : rules.paths) {
    if (!path.starts_with('/') || !routing::is_under(path, from)) continue;
    const std::string_view rest = path.substr(from.size());
    const std::string_view start = expand_attribute(to, request);
    return rest.size() <= 1 ? start : request.arena().join({without_end_slash(start), rest});
  }
  return path;
}

std::string_view new_domain(const CookieRules& rules, std::string_view domain, const Request& request) {
  for (const auto& [from, to] : rules.domains) {
    if (equals_ignoring_case(without_start_dot(domain), from)) return expand_attribute(to, request);
  }
  return domain;
}

// Returns nothing for an attribute that is to be dropped.
std::string_view changed_attribute(const CookieRules& rules, std::string_view attribute, bool has_fixed_path,
                                   const Request& request) {
  std::string_view value = attribute;
  const std::string_view name = trim(take_until(value, '='));
  if (std::ranges::any_of(rules.flags, [name](std::string_view flag) {
        return equals_ignoring_case(attribute_name(flag), name);
      }))
    return {};
  if (equals_ignoring_case(name, "Path") && !has_fixed_path) {
    value = new_path(rules, trim(value), request);
  } else if (equals_ignoring_case(name, "Domain")) {
    value = new_domain(rules, trim(value), request);
  } else {
    return attribute;
  }
  return value.empty() ? "" : request.arena().join({name, "=", value});
}

config::Type<CookieRules::Replacements> replacements(bool are_paths) {
  return {{are_paths ? "map from a path to text with variables" : "map from a domain to text with variables"},
          [are_paths](config::Binder& binder, const config::Node& node, CookieRules::Replacements& list) {
            if (!binder.expect_map(node)) return;
            for (const config::Entry& entry : node.entries) {
              if (are_paths ? !entry.key.starts_with('/')
                            : !http::is_valid_authority(entry.key) || entry.key.starts_with('~'))
                binder.mistake(entry.at, concat(config::quote(entry.key),
                                                are_paths ? " must start with /" : " is not a domain"));
              const std::string from = are_paths ? std::string(without_end_slash(entry.key))
                                                 : lowercase(without_start_dot(entry.key));
              Template& to = list.emplace_back(from, Template()).second;
              (are_paths ? request::target_type : request::template_type)(config::Stage::response)
                  .read(binder, *entry.value, to);
            }
          }};
}

Result<std::string> parse_flag(std::string_view text, std::string_view /*folder*/) {
  for (const std::string_view flag : kFlags) {
    if (equals_ignoring_case(trim(text), flag)) return std::string(flag);
  }
  return Error{concat("is not ", config::alternatives({kFlags.begin(), kFlags.end()}))};
}

void check_flags(config::Binder& binder, const config::Node& node, const std::vector<std::string>& flags) {
  if (std::ranges::count(flags, "SameSite", attribute_name) > 1)
    binder.mistake(node.at, "only one SameSite may be given");
  const auto has = [&flags](std::string_view flag) { return std::ranges::count(flags, flag) > 0; };
  if ((has("SameSite=None") || has("Partitioned")) && !has("Secure"))
    binder.warn(node.at,
                "browsers drop a cookie that has SameSite=None or Partitioned without Secure: add it");
}

}  // namespace

std::string_view CookieRules::apply(const Request& request, std::string_view cookie) const {
  std::string changed(take_until(cookie, ';'));
  // A browser drops a cookie with this prefix unless its path is /.
  const bool has_fixed_path = starts_with_ignoring_case(changed, "__Host-");
  while (!cookie.empty()) {
    const std::string_view attribute =
        changed_attribute(*this, trim(take_until(cookie, ';')), has_fixed_path, request);
    if (!attribute.empty()) changed += concat("; ", attribute);
  }
  for (const std::string& flag : flags) changed += concat("; ", flag);
  return request.arena().copy(changed);
}

config::Type<CookieRules> cookie_rules() {
  const config::Type<CookieRules> type = config::section<CookieRules>({
      {"path", &CookieRules::paths, replacements(true), "{}",
       "Replaces the start of a cookie's `Path`, by whole segments, as in `{/: /app}`. The first that "
       "matches is used."},
      {"domain", &CookieRules::domains, replacements(false), "{}",
       "Replaces a cookie's `Domain`, as in `{app.internal: $host}`. An empty value removes it."},
      {"flags", &CookieRules::flags,
       checked(list_of(config::scalar<std::string>("a cookie flag", parse_flag)), check_flags), "[]",
       "Attributes to give every cookie: `Secure`, `HttpOnly`, `Partitioned`, and `SameSite=` with `Lax`, "
       "`Strict` or `None`."},
  });
  return {type.shape, [type](config::Binder& binder, const config::Node& node, CookieRules& rules) {
            rules = {};  // A route's rules replace those of `route_defaults`.
            if (!is_off(node)) type.read(binder, node, rules);
          }};
}

}  // namespace proxyd::rewrite
