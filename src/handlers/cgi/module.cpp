#include "handlers/cgi/module.h"

#include <algorithm>

#include "handlers/backend/backend_handler.h"
#include "handlers/cgi/php_handler.h"
#include "handlers/cgi/schema.h"
#include "handlers/cgi/variables_handler.h"
#include "request/routing/route_builder.h"

namespace proxyd::cgi {
namespace {

using routing::Phase;

void describe_route(const config::Config& config, const config::Route& route, routing::RouteTraits& traits) {
  const auto& settings = route.get<Settings>();
  const auto note_groups = [&traits](const request::Template& text) {
    traits.highest_capture = std::max(traits.highest_capture, text.highest_capture());
  };
  if (settings.script) note_groups(*settings.script);
  for (const auto& [name, value] : settings.params) {
    note_groups(value);
    traits.note_sent_to_backend(value);
  }
  if (!settings.php) return;
  traits.uses_target = traits.reaches_application = traits.calls_backend = true;
  traits.destination += concat("files;backend ", settings.php->backend, ';');
  traits.add_backend(config, settings.php->backend);
  if (traits.backends.empty()) return;
  const config::Backend& backend = config.backends[settings.php->backend];
  for (const config::TemplatePtr& key : {backend.balance.hash_key, backend.queue.fair_by.key}) {
    if (key) note_groups(*key);
  }
}

std::string text_of(const request::Template& fixed) {
  std::string text;
  for (const request::Template::Part& part : fixed.parts) text += part.text;
  return text;
}

// The master and every child bind the config, and so all come to the same result.
void choose_default_scripts(config::Config& config) {
  for (const config::Route& route : config.routes) {
    const auto& settings = route.get<Settings>();
    const bool is_job = route.get<routing::Match>().action == "job";
    if (is_job || (!settings.php && !(settings.script && settings.script->is_fixed()))) continue;
    for (const size_t index : route.get<routing::RouteTraits>().backends) {
      config::DefaultScript& script = config.backends[index].default_script;
      if (config.backends[index].protocol != config::Protocol::fastcgi || !script.root.empty() ||
          !script.file.empty())
        continue;
      if (settings.php) {
        script.root = settings.php->servers_root();
        if (const std::string path = settings.php->fallback_path(); !path.empty())
          script.file = script.root + path;
      } else {
        script.file = text_of(*settings.script);
      }
    }
  }
}

void finish_config(config::Binder& binder, const config::Node& /*root*/) {
  config::Config& config = binder.config();
  choose_default_scripts(config);
  for (const config::Route& route : config.routes) {
    const std::optional<Php>& php = route.get<Settings>().php;
    if (php && !route.get<routing::RouteTraits>().rewrites_target)
      config.extensions.edit<PlainRoots>().roots.insert(php->root);
  }
}

// The path, under the route, of the one script that a route without `php` runs. It is empty if that varies.
std::string fixed_script_of(const routing::RouteBuilder& route) {
  const auto& settings = route.settings<Settings>();
  if (settings.php) return {};
  const auto param = settings.params.find("SCRIPT_FILENAME");
  const request::Template* const file = param != settings.params.end() ? &param->second
                                        : settings.script              ? &*settings.script
                                                                       : nullptr;
  const auto name_in = [](std::string_view path) {
    return std::string(path.find('/') != kNowhere ? last_segment_of(path) : "");
  };
  if (file != nullptr)
    return file->parts.empty() || !file->parts.back().is_text() ? "" : name_in(file->parts.back().text);
  if (route.entry().match.action != "job") return {};
  const config::DefaultScript& script =
      route.config().backends[route.traits().backends.front()].default_script;
  return script.root.empty() || script.file.empty() ? name_in(script.file)
                                                    : script.file.substr(script.root.size());
}

void install(routing::RouteBuilder& route) {
  const auto& settings = route.settings<Settings>();
  if (!takes_variables(route.config(), route.traits())) return;
  route.add<WholeBodyHandler>(Phase::before_body);
  route.add<VariablesHandler>(Phase::variables, std::cref(route.entry()), std::cref(route.config()));
  const auto entry = std::cref(route.entry());
  const auto guards = std::cref(route.table().guards());
  if (const std::string path = fixed_script_of(route); path.ends_with(kScriptExtension))
    route.add<FixedScriptHandler>(Phase::script, entry, guards, path);
  if (!settings.php) return;
  route.add<backend::PoolOpener>(Phase::prepare, settings.php->backend);
  route.add<PhpHandler>(Phase::script, entry, guards, std::cref(route.config()));
  route.add<backend::BackendHandler>(Phase::action, settings.php->backend,
                                     std::cref(route.settings<backend::Settings>()));
}

}  // namespace

const routing::Module kModule{.action_keys = action_keys,
                              .option_keys = option_keys,
                              .describe = describe_route,
                              .check_route = check_route,
                              .finish_config = finish_config,
                              .install = install};

}  // namespace proxyd::cgi
