#include "handlers/files/module.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "config/route_types.h"
#include "config/wording.h"
#include "handlers/files/exposed_folders.h"
#include "handlers/files/file_handlers.h"
#include "request/routing/route_builder.h"
#include "request/template_schema.h"

namespace proxyd::files {
namespace {

using config::Binder;
using config::Default;
using config::Node;
using config::Type;

Result<std::string> parse_file_name(std::string_view text, std::string_view /*folder*/) {
  if (text.empty() || text.starts_with('.') || text.find('/') != std::string_view::npos ||
      std::ranges::any_of(text, config::is_control)) {
    return Error{"is not a plain file name"};
  }
  return std::string(text);
}

Type<std::vector<std::string>> file_names() {
  const Type<std::vector<std::string>> list =
      list_of(config::scalar<std::string>("a file name", parse_file_name));
  return {{"list, or `off`"}, [list](Binder& binder, const Node& node, std::vector<std::string>& names) {
            if (!is_off(node)) list.read(binder, node, names);
          }};
}

Type<std::string> path_under_root() {
  return config::scalar<std::string>(
      "a path under the root", [](std::string_view value, std::string_view folder) {
        return config::parse_route_path(concat(value.starts_with('/') ? "" : "/", value), folder);
      });
}

// nginx's try_files has its paths on one line, and ends in a status, a name or a URL.
Type<request::Template> tried_path() {
  const Type<request::Template> type = request::target_type(config::Stage::authenticated);
  return {type.shape, [type](Binder& binder, const Node& node, request::Template& path) {
            const std::string& text = node.text;
            if (text.find(" $") != kNowhere || text.find(" /") != kNowhere || text.find(" =") != kNowhere)
              return binder.refuse(node, "has several paths: write a list, as in [$uri, $uri.html]");
            if (text.starts_with('='))
              return binder.refuse(node, "is not needed: if no path is found, the client gets 404");
            if (text.starts_with('@') || text.find('?') != kNowhere)
              return binder.refuse(
                  node,
                  "is not a file: for a missing one, write `files.reroute`, or give the route a `backend`");
            type.read(binder, node, path);
          }};
}

Type<std::map<std::string, std::string, std::less<>>> mime_types() {
  const Type<std::string> type = media_type(config::MediaParameters::keep);
  return {{"map from an extension to a type"}, [type](Binder& binder, const Node& node, auto& types) {
            if (!binder.expect_map(node)) return;
            for (const config::Entry& entry : node.entries) {
              type.read(binder, *entry.value,
                        types[lowercase(entry.key.substr(entry.key.starts_with('.') ? 1 : 0))]);
            }
          }};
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

std::vector<config::Key> action_keys() {
  const Type<Files> type = config::section<Files>(
      {
          {"root", &Files::roots, list_of(config::path()), Default::required(),
           "The folders to serve files from, tried in order. Each may be a symbolic link that a deploy "
           "switches."},
          {"links_to", &Files::links_to, list_of(config::path()), "[]",
           "Folders outside the root that symbolic links may point into. Each may itself be a symbolic "
           "link."},
          {"index", &Files::index, file_names(), "index.html",
           "The file to serve when a request is for a folder. The names in a list are tried in order."},
          {"try", &Files::tries, list_of(tried_path()), Default::unset("`$uri`"),
           "The paths to look for under the root, in order, such as `[$uri, $uri.html]`. Here `$uri` is the "
           "path after "
           "`strip_prefix` or `rewrite`."},
          {"listing", &Files::listing, config::boolean(), "false", "List a folder that has no index file."},
          {"reroute", &Files::reroute, off_or(request::target_type(config::Stage::authenticated)),
           Default::unset("none"),
           "The path to [reroute](reroutes.md) to, for every request that is not a GET or HEAD of an "
           "existing file."},
          {"fallback", &Files::fallback, off_or(path_under_root()), Default::unset("none"),
           "The file to serve when the requested file is missing, such as a single-page app's `index.html`."},
          {"precompressed", &Files::precompressed, config::boolean(), "true",
           "Serve `NAME.br`, `NAME.zst` or `NAME.gz` in place of `NAME` if the client accepts that encoding. "
           "A compressed file that is over 3 s older than `NAME` is ignored."},
          {"mime_types", &Files::mime_types, mime_types(), "{}",
           "Extra media types by file extension, such as `{glb: model/gltf-binary}`. PHP source files are "
           "served only if their extension is listed here."},
      },
      "root");
  return {route_key("files", &Settings::files, off_or(checked(type, check_files)), Default::unset("none"),
                    "Action: serve static files. If the route also has `backend`, the backend gets every "
                    "request that is not a GET or HEAD of an existing file.")};
}

void describe_action(const config::Config& /*config*/, const config::Route& route,
                     routing::RouteTraits& traits) {
  const std::optional<Files>& files = route.get<Settings>().files;
  if (!files) return;
  for (const request::Template& path : files->tries)
    traits.highest_capture = std::max(traits.highest_capture, path.highest_capture());
  if (files->reroute) traits.add_reroute(*files->reroute);
  traits.reroutes = traits.reroutes || files->reroute;
  traits.uses_target = traits.serves_files = true;
  traits.destination += "files;";
}

void check_route(Binder& binder, const Node& node, const config::Route& route) {
  const std::optional<Files>& files = route.get<Settings>().files;
  if (!files) return;
  const bool calls_backend = route.get<routing::RouteTraits>().calls_backend;
  if (files->reroute && calls_backend)
    binder.mistake(node.at, "a missing file goes either to `files.reroute` or to `backend`: give only one");
  if (files->fallback && (calls_backend || files->reroute)) {
    binder.warn(node.at, concat("with `fallback`, every GET finds a file, so only other methods ",
                                calls_backend ? "reach the backend" : "are rerouted"));
  }
}

void install(routing::RouteBuilder& route) {
  if (!route.settings<Settings>().files) return;
  const auto entry = std::cref(route.entry());
  const auto guards = std::cref(route.table().guards());
  if (route.settings<Settings>().files->reroute)
    return route.add<TryFilesHandler>(routing::Phase::action, entry, guards, nullptr);
  if (!route.traits().calls_backend)
    return route.add<FileHandler>(routing::Phase::action, entry, guards, Site::Use::alone);
  config::Route without_files = route.entry().settings;
  without_files.edit<Settings>().files.reset();
  route.add<TryFilesHandler>(routing::Phase::first_action, entry, guards,
                             &route.add_internal_route(std::move(without_files)));
}

}  // namespace

const routing::Module kModule{.action_keys = action_keys,
                              .fallback_action = "backend",
                              .describe = describe_action,
                              .check_route = check_route,
                              .finish_config = warn_of_exposed_folders,
                              .install = install};

}  // namespace proxyd::files
