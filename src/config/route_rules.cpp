#include "config/route_rules.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "config/access_rules.h"
#include "config/other_proxies.h"
#include "config/types.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "protocol/http/message.h"

namespace proxyd::config {
namespace {

const std::vector<std::string_view> kActions{"backend",  "files",   "job",  "respond",
                                             "redirect", "metrics", "ready"};

// Those of `keys` that the route has, and has not turned off.
std::vector<std::string_view> keys_in(const Node& route, const std::vector<std::string_view>& keys) {
  std::vector<std::string_view> found;
  for (const std::string_view key : keys) {
    const Node* value = route.find(key);
    if (value != nullptr && !is_off(*value)) found.push_back(key);
  }
  return found;
}

void allow_one(Binder& binder, const Node& route, const std::vector<std::string_view>& given) {
  if (given.size() < 2) return;
  binder.mistake(route.find(given[1])->at,
                 concat("a route cannot have both ", quote(given[0]), " and ", quote(given[1])));
}

void check_action(Binder& binder, const Node& node) {
  std::vector<std::string_view> actions = keys_in(node, kActions);
  if (std::ranges::count(actions, "backend") > 0) std::erase(actions, "files");
  allow_one(binder, node, actions);
  const auto is_misspelt_action = [](const Entry& entry) {
    return std::ranges::count(kActions, entry.key) == 0 &&
           (nearest(entry.key, kActions) || !advice_on_directive(entry.key).empty());
  };
  if (actions.empty() && std::ranges::none_of(node.entries, is_misspelt_action)) {
    binder.mistake(node.at, concat("this route needs an action: ", alternatives(kActions)));
  }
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

// A template that came out empty must not take every request.
void refuse_empty_lists(Binder& binder, const Node& node) {
  for (const std::string_view key : keys_in(node, {"host", "methods"})) {
    if (items_of(*node.find(key)).empty())
      binder.mistake(node.at, concat(quote(key), " is empty: leave it out to match all"));
  }
}

bool is_empty_redirect(const Node& redirect) {
  const Node* to = redirect.kind == Node::Kind::map ? redirect.find("to") : &redirect;
  return to != nullptr && to->kind == Node::Kind::scalar && to->text.empty();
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

void check_captures(Binder& binder, const Node& node, const Route& route) {
  size_t highest = std::max(route.rewrite ? route.rewrite->highest_capture() : 0,
                            route.redirect ? route.redirect->to.highest_capture() : 0);
  for (const HeaderRules* rules : {&route.request_headers, &route.response_headers}) {
    for (const auto* values : {&rules->set, &rules->add, &rules->on_success}) {
      for (const HeaderValue& value : *values) highest = std::max(highest, value.value.highest_capture());
    }
  }
  if (highest > (route.path_regex ? route.path_regex->capture_count() : 0)) {
    binder.mistake(node.at,
                   concat("this route uses $", highest, ", but has no `path_regex` with that many groups"));
  }
}

// A key that the route itself gives must be able to have an effect.
void check_options(Binder& binder, const Node& node, const Route& route) {
  const auto require = [&](bool holds, const std::vector<std::string_view>& keys, std::string_view what) {
    if (holds) return;
    for (const std::string_view key : keys_in(node, keys))
      binder.warn(node.find(key)->at, concat(quote(key), " has no effect without ", what));
  };
  allow_one(binder, node, keys_in(node, {"strip_prefix", "rewrite"}));
  require(node.find("path") != nullptr || route.path_exact, {"strip_prefix"}, "`path`");
  require(route.backend || route.files || route.job, {"strip_prefix", "rewrite"},
          "`backend`, `files` or `job`");
  require(route.backend || route.job, {"request_headers", "priority"}, "`backend` or `job`");
  require(route.backend || (route.job && route.async == Async::on_request),
          {"response_timeout", "buffer_response"}, "`backend`");
  require(route.job.has_value(), {"async"}, "`job`");
  if (route.job && route.async == Async::always && !route.buffer_request &&
      node.find("buffer_request") != nullptr)
    binder.warn(node.find("buffer_request")->at, "a job is always buffered");
  require(route.rate.has_value(), {"burst"}, "`rate`");
  if (route.backend && route.files && route.files->fallback) {
    binder.warn(node.at, "with `fallback`, every GET finds a file, so only other methods reach the backend");
  }
}

void check_scheme(Binder& binder, const Node& node, const Route& route) {
  const auto gives_scheme = [&](const Listener& listener) {
    return (route.listener.empty() || route.listener == listener.name) &&
           listener.tls.has_value() == (route.scheme == Scheme::https);
  };
  if (!binder.config().clients.trusted_proxies.empty() ||
      std::ranges::any_of(binder.config().listeners, gives_scheme))
    return;
  binder.warn(node.at,
              "this route can never match: no listener has that scheme, and no proxy is trusted to say so");
}

}  // namespace

void check_respond(Binder& binder, const Node& node, const Respond& respond) {
  const Node* status = node.find("status");
  const std::string& written = (status != nullptr ? *status : node).as_written();
  if (written == "444") {
    binder.warn(
        node.at,
        "444 closes the connection only in nginx, and proxyd sends it as a status: write `respond: 403`, "
        "or 404 or 421");
  }
  if (respond.status == 0 || respond.body.empty() ||
      http::status_allows_body(static_cast<uint16_t>(respond.status)))
    return;
  binder.mistake(node.at, concat("a ", printable(written), " cannot have a body"));
}

void check_files(Binder& binder, const Node& node, const Files& files) {
  if (files.roots.empty() && (node.kind != Node::Kind::map || node.find("root") != nullptr))
    binder.mistake(node.at, "a folder is needed");
  if (!binder.context().reads_files) return;
  for (const auto* folders : {&files.roots, &files.links_to}) {
    for (const std::string& folder : *folders) {
      if (!folder.empty() && ::access(concat(folder, "/.").c_str(), F_OK) != 0)
        binder.warn(node.at, system_error(folder, errno).message);
    }
  }
}

void check_route_defaults(Binder& binder, const Node& node, const RouteOptions& options) {
  check_allow_and_deny(binder, node, options);
  allow_one(binder, node, keys_in(node, {"strip_prefix", "rewrite"}));
}

void check_route(Binder& binder, const Node& node, const Route& route) {
  if (node.kind != Node::Kind::map && node.kind != Node::Kind::null) return;
  check_action(binder, node);
  allow_one(binder, node, keys_in(node, {"path", "path_exact", "path_regex"}));
  refuse_empty_lists(binder, node);
  if (route.redirect && is_empty_redirect(*node.find("redirect")))
    binder.mistake(node.at, "`redirect` is empty");
  check_allow_and_deny(binder, node, route);
  if (const Node* hosts = node.find("host")) warn_of_nginx_catch_all(binder, *hosts);
  if (const Node* regex = node.find("path_regex")) {
    warn_of_yaml_escapes(binder, *regex);
    warn_of_nginx_modifier(binder, *regex);
  }
  check_options(binder, node, route);
  check_captures(binder, node, route);
  if (route.scheme) check_scheme(binder, *node.find("scheme"), route);
  if (!route.listener.empty()) check_listener_name(binder, *node.find("listener"), route.listener);
}

}  // namespace proxyd::config
