#include "request/routing/match.h"

#include <algorithm>

#include "config/other_proxies.h"
#include "config/route_types.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "protocol/http/fields.h"
#include "protocol/http/target.h"
#include "request/routing/route_checks.h"
#include "request/template_schema.h"

namespace proxyd::routing {
namespace {

using namespace config;

// A request's host is in lower case by the time that it is matched.
Result<HostRule> parse_host_regex(std::string_view text) {
  const Result<Pattern> regex =
      Pattern::compile_marked(concat("~*", text.substr(text.starts_with("~*") ? 2 : 1)));
  if (!regex) return regex.error();
  return HostRule{HostRule::Kind::regex, std::string(text), *regex};
}

Result<HostRule> parse_host_rule(std::string_view text, std::string_view /*folder*/) {
  using Kind = HostRule::Kind;
  text = trim(text);
  if (text.starts_with('~')) return parse_host_regex(text);
  const Kind kind =
      text.starts_with("*.") ? Kind::suffix : (text.ends_with(".*") ? Kind::prefix : Kind::exact);
  if (kind != Kind::exact) text = text.substr(kind == Kind::suffix ? 2 : 0, text.size() - 2);
  if (text.find('*') != std::string_view::npos)
    return Error{
        "may have * only at its start or its end, as in *.example.com or www.*; leave `host` out to match "
        "all"};
  if (!http::is_valid_authority(text) || text.starts_with('.'))
    return Error{"is not a host name, such as example.com or \"[::1]\""};
  if (text.find(':', text.rfind(']') + 1) != std::string_view::npos)
    return Error{"has a port, which routes ignore: use `listener`"};
  Arena arena;
  return HostRule{kind, concat(kind == Kind::suffix ? "*." : "", http::host_name(text, arena),
                               kind == Kind::prefix ? ".*" : "")};
}

Result<std::string> parse_method(std::string_view text, std::string_view /*folder*/) {
  if (text.empty() || !http::kTokenChars.contains_all(text))
    return Error{"is not a method; write several as [GET, POST]"};
  return uppercase(text);
}

Result<PathRule> parse_path_rule(PathRule::Kind kind, std::string_view text) {
  if (kind == PathRule::Kind::regex) {
    const Result<Pattern> regex = Pattern::compile(text);
    return regex ? Result<PathRule>({kind, std::string(text), *regex}) : regex.error();
  }
  if (kind == PathRule::Kind::bytes && text.ends_with('*'))
    return Error{"needs no *: it matches every path that starts with it"};
  Result<std::string> path =
      kind == PathRule::Kind::segments ? parse_path_prefix(text, {}) : parse_route_path(text, {});
  return path ? Result<PathRule>({kind, std::move(*path)}) : path.error();
}

// A refused rule keeps its kind, so that it does not seem to match every path.
Type<std::vector<PathRule>> path_rules(PathRule::Kind kind) {
  const std::string words = kind == PathRule::Kind::regex ? "a regular expression" : "a path";
  const Type<PathRule> one = scalar<PathRule>(
      words, [kind](std::string_view text, std::string_view) { return parse_path_rule(kind, text); });
  return {{words + ", or a list"},
          [one, words, kind](Binder& binder, const Node& node, std::vector<PathRule>& rules) {
            if (node.kind == Node::Kind::null) binder.expect_scalar(node, words);
            for (const Node* item : items_of(node))
              one.read(binder, *item, rules.emplace_back(PathRule{kind}));
          }};
}

Type<std::shared_ptr<const WatchedFile>> watched_file() {
  return {{"a path"}, [](Binder& binder, const Node& node, std::shared_ptr<const WatchedFile>& file) {
            if (!node.is_from_environment() && node.text.find('$') != kNowhere)
              return binder.refuse(node, "has a $, but this path takes no variables");
            std::string name;
            path().read(binder, node, name);
            file = binder.config().extensions.edit<WatchedFiles>().watch(name);
          }};
}

bool mentions_group_of(const Node& node, const Pattern& pattern) {
  const auto is_in_text = [text = lowercase(node.text)](const auto& group) {
    const std::string name = lowercase(group.first);
    return text.find(concat('$', name)) != kNowhere || text.find(concat("${", name)) != kNowhere;
  };
  return std::ranges::any_of(pattern.named_groups(), is_in_text) ||
         std::ranges::any_of(node.items,
                             [&](const NodePtr& item) { return mentions_group_of(*item, pattern); }) ||
         std::ranges::any_of(node.entries,
                             [&](const Entry& entry) { return mentions_group_of(*entry.value, pattern); });
}

// Compiling twice would slow the loading of a large config, so only text that seems to name a group is
// compiled.
void define_groups_in(Binder& binder, const Node& route, const Node& node, bool needs_mark) {
  for (const NodePtr& item : node.items) define_groups_in(binder, route, *item, needs_mark);
  for (const Entry& entry : node.entries) define_groups_in(binder, route, *entry.value, needs_mark);
  const std::string& text = node.text;
  if ((text.find("(?P<") == kNowhere && text.find("(?<") == kNowhere) ||
      (needs_mark && !text.starts_with('~')))
    return;
  const Result<Pattern> pattern = needs_mark ? Pattern::compile_marked(text) : Pattern::compile(text);
  if (!pattern) return;
  const std::string objection =
      request::define_groups(*pattern, binder.state().edit<request::DefinedVariables>());
  if (!objection.empty() && mentions_group_of(route, *pattern))
    binder.warn(node.at, concat("this expression ", objection));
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
  for (const std::string_view key :
       keys_in(node, {"host", "methods", "client", "path", "path_prefix", "path_exact", "path_regex"})) {
    const Node& value = *node.find(key);
    if (items_of(value).empty() && (value.kind == Node::Kind::list || !key.starts_with("path")))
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

// These have a value only after a route has taken the request, so a condition on them would never hold.
void refuse_early_variables(Binder& binder, const Node& route, const Match& match) {
  for (const std::string_view name : {"auth_", "route", "server_name"}) {
    if (match.is_internal || (!match.when.uses(name) && !match.unless.uses(name))) continue;
    binder.mistake(route.find(match.when.uses(name) ? "when" : "unless")->at,
                   concat('$', name, name.ends_with('_') ? "NAME" : "",
                          " has no value until a route has taken the request: ",
                          name == "server_name"
                              ? "write $host"
                              : "reroute from that route to this one, and give this one `internal: true`"));
  }
}

// The list is kept as it was written too, so that a route keeps its identity when a file's addresses change.
Key client_key(std::string_view help) {
  Key key = route_key("client", &Match::client, optional(address_set()), Default::unset("any"), help);
  key.read = [read = key.read](Binder& binder, const Node& node, void* route) {
    read(binder, node, route);
    for (const Node* item : items_of(node))
      static_cast<Route*>(route)->edit<Match>().client_text += concat(' ', item->text);
  };
  return key;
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

bool HostRule::accepts(std::string_view host) const {
  switch (kind) {
    case Kind::exact: return host == text;
    case Kind::suffix: return host.ends_with(literal());
    case Kind::prefix: return host.starts_with(literal());
    default: return regex.is_found_in(host);
  }
}

std::string_view HostRule::literal() const {
  return std::string_view(text).substr(kind == Kind::suffix ? 1 : 0,
                                       text.size() - (kind == Kind::prefix ? 1 : 0));
}

bool Match::has_indexed_hosts() const {
  return !hosts.empty() && std::ranges::all_of(hosts, [](const HostRule& host) {
    return host.kind == HostRule::Kind::exact || host.kind == HostRule::Kind::suffix;
  });
}

std::span<const PathRule> Match::path_rules() const {
  static const PathRule kAnyPath;
  return paths.empty() ? std::span(&kAnyPath, 1) : paths;
}

uint64_t Match::identity() const { return std::hash<std::string>()(identity_text()) | 1U; }

std::string Match::identity_text() const {
  std::string text =
      concat(listener, ' ', scheme ? static_cast<int>(*scheme) : -1, ' ', when.text(), ' ', unless.text(),
             ' ', when_file ? when_file->path() : "", client_text, is_internal ? " internal" : "");
  for (const PathRule& path : paths) text += concat(' ', static_cast<int>(path.kind), path.text);
  for (const HostRule& host : hosts) text += concat(' ', host.text);
  for (const std::string& method : methods) text += concat(' ', method);
  return text;
}

void define_route_groups(Binder& binder, const Node& root) {
  const Node* routes = root.find("routes");
  if (routes == nullptr) return;
  for (const Node* route : items_of(*routes)) {
    for (const Entry& entry : route->entries) {
      if (entry.key == "path_regex" || entry.key == "host" || entry.key == "when")
        define_groups_in(binder, *route, *entry.value, entry.key != "path_regex");
    }
  }
}

std::vector<Key> match_keys() {
  const Default any = Default::unset("any");
  using Kind = PathRule::Kind;
  return {
      route_key(
          "name", &Match::name, label(), Default::unset("none"),
          "A name for the route in logs, metrics and `proxyctl explain`. Several routes may share one."),
      route_key("listener", &Match::listener, label(), any,
                "Matches requests from the listener with this `name`."),
      route_key(
          "scheme", &Match::scheme, optional(one_of<Scheme>({"http", "https"})), any,
          "Matches the scheme that the client used. Behind a trusted proxy, that is `X-Forwarded-Proto`."),
      route_key(
          "host", &Match::hosts, list_of(scalar<HostRule>("a host name", parse_host_rule)), any,
          "Matches these hosts, whatever their case, port or final dot. In `*.example.com` and `www.*`, `*` "
          "is one label or more. `~` starts a regular expression."),
      route_key("path", &Match::paths, path_rules(Kind::segments), any,
                "Matches a prefix, by whole segments: `/api` takes `/api` and `/api/x`, but not `/apix`."),
      route_key("path_prefix", &Match::paths, path_rules(Kind::bytes), any,
                "Matches a prefix byte by byte, as nginx does: `/api` takes `/apix` too."),
      route_key("path_exact", &Match::paths, path_rules(Kind::exact), any, "Matches just this path."),
      route_key("path_regex", &Match::paths, path_rules(Kind::regex), any,
                "Matches if RE2 finds this expression in the decoded path. It is not anchored."),
      route_key("methods", &Match::methods, methods(), any, "Matches these methods. `GET` includes `HEAD`."),
      client_key("Matches these client addresses. Other clients go on to the next route, where `allow` would "
                 "refuse them."),
      route_key(
          "when", &Match::when, request::conditions_type(), any,
          "Matches if all these [conditions](routes.md#conditions) hold. In a list, one map is enough."),
      route_key("unless", &Match::unless, request::conditions_type(), any,
                "Matches only the requests that the same `when` would not match."),
      route_key("when_file", &Match::when_file, watched_file(), any,
                "Matches while this file exists. No reload is needed."),
      route_key(
          "internal", &Match::is_internal, boolean(), Default::unset("`false`"),
          "Match only requests that were [rerouted](reroutes.md), by the config or by `X-Accel-Redirect`."),
  };
}

void check_match(Binder& binder, const Node& route, const Match& match) {
  allow_one(binder, route, keys_in(route, {"path", "path_prefix", "path_exact", "path_regex"}));
  refuse_empty_lists(binder, route);
  refuse_early_variables(binder, route, match);
  if (const Node* hosts = route.find("host")) warn_of_nginx_catch_all(binder, *hosts);
  if (const Node* regexes = route.find("path_regex")) {
    for (const Node* regex : items_of(*regexes)) {
      warn_of_yaml_escapes(binder, *regex);
      warn_of_nginx_modifier(binder, *regex);
    }
  }
  if (!match.when.empty() && !match.unless.empty() && match.when.implies(match.unless))
    binder.warn(route.at, "this route can never match: its `unless` holds whenever its `when` does");
  if (match.scheme) check_scheme(binder, *route.find("scheme"), match);
  if (!match.listener.empty()) check_listener_name(binder, *route.find("listener"), match.listener);
}

}  // namespace proxyd::routing
