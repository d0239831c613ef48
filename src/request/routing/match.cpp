#include "request/routing/match.h"

#include <algorithm>

#include "config/other_proxies.h"
#include "config/route_types.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "protocol/http/fields.h"
#include "protocol/http/target.h"
#include "request/routing/route_checks.h"

namespace proxyd::routing {
namespace {

using namespace config;

Result<std::string> parse_host_pattern(std::string_view text, std::string_view /*folder*/) {
  text = trim(text);
  const std::string_view star = text.starts_with("*.") ? "*." : "";
  text.remove_prefix(star.size());
  if (text.find('*') != std::string_view::npos)
    return Error{"may have * only at its start, as in *.example.com; leave `host` out to match all"};
  if (!http::is_valid_authority(text) || text.starts_with('.'))
    return Error{"is not a host name, such as example.com or \"[::1]\""};
  if (text.find(':', text.rfind(']') + 1) != std::string_view::npos)
    return Error{"has a port, which routes ignore: use `listener`"};
  Arena arena;
  return concat(star, http::host_name(text, arena));
}

Result<std::string> parse_method(std::string_view text, std::string_view /*folder*/) {
  if (text.empty() || !http::kTokenChars.contains_all(text))
    return Error{"is not a method; write several as [GET, POST]"};
  std::string method(text);
  for (char& c : method) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - ('a' - 'A')) : c;
  return method;
}

Type<Pattern> pattern() {
  return scalar<Pattern>("a regular expression",
                         [](std::string_view value, std::string_view) { return Pattern::compile(value); });
}

Type<std::vector<std::string>> methods() {
  const Type<std::vector<std::string>> list = list_of(scalar<std::string>("a method", parse_method));
  return {list.shape, [list](Binder& binder, const Node& node, std::vector<std::string>& names) {
            list.read(binder, node, names);
            if (std::ranges::count(names, "GET") > 0) names.emplace_back("HEAD");
          }};
}

void check_listener_name(Binder& binder, const Node& node, const std::string& name) {
  std::vector<std::string_view> names;
  for (const Listener& listener : binder.config().listeners) {
    if (listener.name == name) return;
    names.push_back(listener.name);
  }
  const std::optional<std::string_view> guess = nearest(name, names);
  binder.refuse(node, concat("is not the `name` of a listener",
                             guess ? concat("; did you mean ", quote(*guess), '?') : ""));
}

// If a tool that generates the config leaves a list empty, the route must not take every request.
void refuse_empty_lists(Binder& binder, const Node& node) {
  for (const std::string_view key : keys_in(node, {"host", "methods"})) {
    if (items_of(*node.find(key)).empty())
      binder.mistake(node.at, concat(quote(key), " is empty: leave it out to match all"));
  }
}

void warn_of_nginx_catch_all(Binder& binder, const Node& hosts) {
  for (const Node* host : items_of(hosts)) {
    if (host->as_written() != "_") continue;
    binder.warn(host->at,
                "`host: _` matches only a host named _: to match every host, leave `host` out, and put the "
                "route last");
  }
}

// In double quotes, \b and \P are valid YAML, and reach RE2 as characters that no path has.
void warn_of_yaml_escapes(Binder& binder, const Node& regex) {
  const std::string& text = regex.as_written();
  if (text.find('\b') == kNowhere && text.find("\u2029") == kNowhere) return;
  binder.warn(regex.at, concat(R"(`path_regex` has lost a \b or \P: )", kEscapeAdvice));
}

void warn_of_nginx_modifier(Binder& binder, const Node& regex) {
  const std::string& text = regex.as_written();
  if (!text.starts_with("~ ") && !text.starts_with("~* ")) return;
  binder.warn(regex.at,
              "`path_regex` takes nginx's modifier for part of the path: leave out ~, and write (?i) for ~*");
}

void check_scheme(Binder& binder, const Node& node, const Match& match) {
  const auto gives_scheme = [&](const Listener& listener) {
    return (match.listener.empty() || match.listener == listener.name) &&
           listener.tls.has_value() == (match.scheme == Scheme::https);
  };
  if (!binder.config().clients.trusted_proxies.empty() ||
      std::ranges::any_of(binder.config().listeners, gives_scheme))
    return;
  binder.warn(node.at,
              "this route can never match: no listener has that scheme, and no proxy is trusted to say so");
}

}  // namespace

uint64_t Match::identity() const {
  std::string text = concat(listener, ' ', scheme ? static_cast<int>(*scheme) : -1, ' ', path, ' ',
                            path_exact.value_or(""), ' ', path_regex ? path_regex->text() : "");
  for (const std::string& name : hosts) text += concat(' ', name);
  for (const std::string& method : methods) text += concat(' ', method);
  return std::hash<std::string>()(text) | 1U;
}

std::vector<Key> match_keys() {
  const Default any = Default::unset("any");
  return {
      route_key("listener", &Match::listener, label(), any,
                "Matches requests from the listener with this `name`."),
      route_key(
          "scheme", &Match::scheme, optional(one_of<Scheme>({"http", "https"})), any,
          "Matches the scheme that the client used. Behind a trusted proxy, that is `X-Forwarded-Proto`."),
      route_key("host", &Match::hosts, list_of(scalar<std::string>("a host name", parse_host_pattern)), any,
                "Matches these hosts, whatever their case, port or final dot. In `*.example.com`, `*` is one "
                "label or "
                "more."),
      route_key("path", &Match::path, path_prefix(), any,
                "Matches a prefix, by whole segments: `/api` takes `/api` and `/api/x`, but not `/apix`."),
      route_key("path_exact", &Match::path_exact, optional(scalar<std::string>("a path", parse_route_path)),
                any, "Matches just this path."),
      route_key("path_regex", &Match::path_regex, optional(pattern()), any,
                "Matches if RE2 finds this expression in the decoded path. It is not anchored."),
      route_key("methods", &Match::methods, methods(), any, "Matches these methods. `GET` includes `HEAD`."),
  };
}

void check_match(Binder& binder, const Node& route, const Match& match) {
  allow_one(binder, route, keys_in(route, {"path", "path_exact", "path_regex"}));
  refuse_empty_lists(binder, route);
  if (const Node* hosts = route.find("host")) warn_of_nginx_catch_all(binder, *hosts);
  if (const Node* regex = route.find("path_regex")) {
    warn_of_yaml_escapes(binder, *regex);
    warn_of_nginx_modifier(binder, *regex);
  }
  if (match.scheme) check_scheme(binder, *route.find("scheme"), match);
  if (!match.listener.empty()) check_listener_name(binder, *route.find("listener"), match.listener);
}

}  // namespace proxyd::routing
