#include "handlers/cgi/schema.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "config/route_types.h"
#include "config/schema.h"
#include "config/wording.h"
#include "handlers/cgi/script_urls.h"
#include "handlers/cgi/settings.h"
#include "handlers/files/hidden_names.h"
#include "protocol/cgi/variables.h"
#include "request/routing/route_checks.h"
#include "request/template_schema.h"

namespace proxyd::cgi {
namespace {

using config::Binder;
using config::Default;
using config::Node;
using config::Protocol;
using config::Type;

Result<std::string> parse_script_path(std::string_view text, std::string_view folder) {
  if (!text.ends_with(kScriptExtension)) return Error{"must end in .php"};
  if (!files::is_servable(text)) return Error{"is a hidden name, which is never run"};
  return config::parse_route_path(concat(text.starts_with('/') ? "" : "/", text), folder);
}

Result<std::string> parse_index(std::string_view text, std::string_view folder) {
  if (text.find('/') != kNowhere) return Error{"is not a plain file name: for a path, write `fallback`"};
  const Result<std::string> path = parse_script_path(text, folder);
  return path ? Result<std::string>(path->substr(1)) : path;
}

// The folder is on another machine, so it cannot be relative to this config.
Result<std::string> parse_script_root(std::string_view text, std::string_view /*folder*/) {
  if (!text.starts_with('/') || std::ranges::any_of(text, config::is_control))
    return Error{"must be an absolute path"};
  return std::string(text);
}

Type<std::optional<std::string>> fallback_script() {
  const Type<std::string> path = config::scalar<std::string>("a path under the root", parse_script_path);
  return {{path.shape.words + ", or `off`"},
          [path](Binder& binder, const Node& node, std::optional<std::string>& value) {
            value.emplace();
            if (!is_off(node)) path.read(binder, node, *value);
          }};
}

// In Binder::state(). A site often has several routes, and a missing root needs one warning.
struct CheckedRoots {
  std::set<std::string> roots;
};

void check_php(Binder& binder, const Node& node, const Php& php) {
  const Node* const named = node.find("backend");
  const std::vector<config::Backend>& backends = binder.config().backends;
  if (named != nullptr && php.backend < backends.size() && backends[php.backend].name == named->text &&
      backends[php.backend].protocol != Protocol::fastcgi)
    binder.refuse(*named, "does not speak FastCGI: give that backend `protocol: fastcgi`");
  if (named != nullptr && starts_with_ignoring_case(named->text, "http://"))
    binder.refuse(*named, "is an HTTP server: give the address that PHP-FPM listens on");
  const bool is_new_root = binder.state().edit<CheckedRoots>().roots.insert(php.root).second;
  if (binder.context().reads_files && is_new_root && !php.root.empty() &&
      ::access(concat(php.root, "/.").c_str(), F_OK) != 0)
    binder.warn(node.at, system_error(php.root, errno).message);
}

// PHP_VALUE takes one setting on each line.
void read_lines(Binder& binder, const Node& node, request::Template& value) {
  const Type<request::Template> type = request::template_type(config::Stage::authenticated);
  if (node.kind != Node::Kind::scalar || node.text.find('\n') == kNowhere)
    return type.read(binder, node, value);
  Node line = node;
  for (std::string_view rest = node.text; !rest.empty();) {
    line.text = take_until(rest, '\n');
    request::Template parsed;
    type.read(binder, line, parsed);
    value.parts.insert(value.parts.end(), parsed.parts.begin(), parsed.parts.end());
    if (!rest.empty()) value.parts.push_back({.text = "\n"});
  }
}

// A route's variables are merged into those of `route_defaults`.
Type<std::map<std::string, request::Template>> params_type() {
  return {{"map from a name to text with variables"}, [](Binder& binder, const Node& node, auto& params) {
            if (!binder.expect_map(node)) return;
            for (const config::Entry& entry : node.entries) {
              if (!is_variable_name(entry.key))
                binder.mistake(entry.at, concat(config::quote(entry.key), " is not a variable's name"));
              if (entry.key == "CONTENT_LENGTH")
                binder.mistake(entry.at, "CONTENT_LENGTH is always the body's own length, so leave it out");
              read_lines(binder, *entry.value, params[entry.key] = {});
              if (entry.key == "SCRIPT_FILENAME" && !params[entry.key].is_fixed())
                binder.mistake(entry.at,
                               "a client could choose this file: write `php` or `script` in the route");
            }
          }};
}

void warn_of_dropped_headers(Binder& binder, const Node& route) {
  const Node* const rules = route.find("request_headers");
  if (rules == nullptr) return;
  for (const config::Entry& list : rules->entries) {
    for (const config::Entry& header : list.value->entries) {
      if (!is_passed_header(header.key))
        binder.warn(header.at, concat(config::quote(header.key),
                                      " does not reach a FastCGI or uwsgi server: write `params`"));
    }
  }
}

}  // namespace

std::vector<config::Key> action_keys() {
  const Type<Php> type = config::section<Php>({
      {"root", &Php::root, config::path(), Default::required(),
       "The folder with the scripts and the static files. It may be a symbolic link that a deploy switches."},
      {"backend", &Php::backend, config::backend_reference(Protocol::fastcgi), Default::required(),
       "PHP-FPM's address, or a backend that has `protocol: fastcgi`."},
      {"index", &Php::index, config::scalar<std::string>("a file name", parse_index), "index.php",
       "The script to run when a request is for a folder."},
      {"fallback", &Php::fallback, fallback_script(), Default::unset("`index`, in the root"),
       "The script to run when the path names neither a script nor a file. With `off`, the client gets 404."},
      {"script_root", &Php::script_root, optional(config::scalar<std::string>("a path", parse_script_root)),
       Default::unset("`root`"), "The same folder as the server sees it, as in a container."},
      {"links_to", &Php::links_to, list_of(config::path()), "[]",
       "Folders outside the root that symbolic links may point into."},
  });
  const Type<Php> with_advice{type.shape, [type](Binder& binder, const Node& node, Php& php) {
                                if (node.kind == Node::Kind::scalar)
                                  return binder.refuse(
                                      node, "is not enough: write `php: {root: FOLDER, backend: ADDRESS}`");
                                type.read(binder, node, php);
                                check_php(binder, node, php);
                              }};
  return {route_key("php", &Settings::php, optional(with_advice), Default::unset("none"),
                    "Action: serve [a PHP site](php.md). A script that exists is run, any other file is "
                    "served, and every other request goes to the `fallback` script.")};
}

std::vector<config::Key> option_keys() {
  return {
      route_key("script", &Settings::script, off_or(request::template_type(config::Stage::authenticated)),
                Default::unset("none"),
                "The `SCRIPT_FILENAME` for a backend with `protocol: fastcgi`, on a route without `php`."),
      route_key("params", &Settings::params, params_type(), "{}",
                "More [variables](php.md#variables) for a FastCGI or uwsgi backend, or other values for the "
                "usual ones."),
  };
}

void check_route(Binder& binder, const Node& node, const config::Route& route) {
  const auto& settings = route.get<Settings>();
  const auto& traits = route.get<routing::RouteTraits>();
  if (takes_variables(binder.config(), traits)) {
    warn_of_dropped_headers(binder, node);
  } else {
    routing::warn_of_unused(binder, node, {"params"}, "a backend with `protocol: fastcgi` or `uwsgi`");
  }
  const Node* const script = node.find("script");
  if (script == nullptr || !settings.script) return;
  if (settings.php)
    return binder.mistake(script->at, "`php` chooses the script itself: write `php.fallback`");
  const auto speaks_fastcgi = [&binder](size_t index) {
    return binder.config().backends[index].protocol == Protocol::fastcgi;
  };
  if (std::ranges::none_of(traits.backends, speaks_fastcgi))
    return binder.mistake(script->at, "`script` needs a backend with `protocol: fastcgi`");
  if (settings.script->uses("uri") || settings.script->uses("request_uri") ||
      settings.script->uses_groups()) {
    binder.warn(script->at,
                "with this `script`, PHP-FPM may run an uploaded file; for PHP, write `php` in the route");
  }
}

bool takes_variables(const config::Config& config, const routing::RouteTraits& traits) {
  return std::ranges::any_of(traits.backends,
                             [&config](size_t index) { return config.backends[index].takes_variables(); });
}

}  // namespace proxyd::cgi
