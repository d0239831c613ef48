// The rows for routes. See schema.cpp.
#include "config/header_rules.h"
#include "config/route_rules.h"
#include "config/route_types.h"
#include "config/rules.h"
#include "config/schema.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

Type<Files> files() {
  const Type<Files> type = section<Files>(
      {
          {"root", &Files::roots, list_of(path()), Default::required(),
           "Folders, tried in order. Each may be a symbolic link that a deploy switches."},
          {"links_to", &Files::links_to, list_of(path()), "[]",
           "Folders outside the root that symbolic links may lead into. Each may itself be a link."},
          {"index", &Files::index, file_names(), "index.html", "The file that stands for its folder."},
          {"fallback", &Files::fallback, off_or(path_under_root()), Default::unset("none"),
           "The file to serve when there is no other, as a single-page app needs."},
          {"precompressed", &Files::precompressed, boolean(), "true",
           "Whether `NAME.br`, `NAME.zst` or `NAME.gz` is served to a client that accepts it, unless it "
           "is older than `NAME`."},
          {"mime_types", &Files::mime_types, mime_types(), "{}",
           "More types, such as `{glb: model/gltf-binary}`. PHP sources are served only if their extension "
           "is "
           "named here."},
      },
      "root");
  return checked(type, check_files);
}

Type<Respond> respond() {
  const Type<Respond> type = section<Respond>(
      {
          {"status", &Respond::status, number({.min = 200, .max = 599}), "200", "Its status."},
          {"body", &Respond::body, text(), "\"\"",
           "Its body: plain text, unless `response_headers` sets a `Content-Type`. If empty, any of "
           "`error_pages` for the status."},
      },
      "status");
  return checked(type, check_respond);
}

Type<Redirect> redirect() {
  return section<Redirect>(
      {
          {"to", &Redirect::to, text_with_variables(), Default::required(), "The `Location`."},
          {"status", &Redirect::status, redirect_status(), "308", "Its status."},
      },
      "to");
}

Type<Compress> compress() {
  return section<Compress>(
      {
          {"types", &Compress::types, list_of(media_type()),
           Default::unset("text, JSON, JavaScript, XML, SVG and the like"),
           "The types to compress, such as `text/html` or `text/*`."},
      },
      "types");
}

template <class Struct>
std::vector<Row<Struct>> option_rows() {
  using Options = RouteOptions;
  return {
      {"strip_prefix", &Options::strip_prefix, boolean(), "false",
       "Whether `path` is taken off the front, for files and backends alike."},
      {"rewrite", &Options::rewrite, off_or(new_target()), Default::unset("none"),
       "A new path. The query is kept."},
      {"async", &Options::async, one_of<Async>({"always", "on_request"}), "always",
       "With `job`. `on_request` queues only for `Prefer: respond-async`, and sends the rest straight to the "
       "job's backend."},
      {"request_headers", &Options::request_headers, request_header_rules(), "{}",
       "Changes to what the backend gets, made after proxyd's own."},
      {"response_headers", &Options::response_headers, response_header_rules(), "{}",
       "Changes to every response, whoever makes it."},
      {"access_log", &Options::access_log, boolean(), "true", "Whether requests are logged."},
      {"buffer_request", &Options::buffer_request, boolean(), "true",
       "Whether a request reaches the backend only once it is complete. `false` streams uploads."},
      {"buffer_response", &Options::buffer_response, boolean(), "true",
       "Whether a backend's response is spooled for a slow client. With `false`, the backend goes at the "
       "client's pace."},
      {"max_body", &Options::max_body, optional(body_limit()), Default::unset("`clients.max_body`"),
       "A request's body."},
      {"response_timeout", &Options::response_timeout, optional(timeout()), Default::unset("the backend's"),
       "Without progress from the server."},
      {"rate", &Options::rate, rate(), "off",
       "For each client address that is not in `clients.per_ip.exempt`, on each route by itself."},
      {"burst", &Options::burst, optional(number({.min = 1, .off = kUnlimited})),
       Default::unset("one second's worth, at least 1"), "Requests that may come at once under `rate`."},
      {"priority", &Options::priority, one_of<Priority>({"high", "normal", "low"}), "normal",
       "Order in queues. A higher priority pushes a lower one out of a full queue."},
      {"allow", &Options::allow, optional(address_set()), Default::unset("everyone"),
       "Other clients get 403."},
      {"deny", &Options::deny, optional(address_set()), Default::unset("no one"),
       "These clients get 403, even if `allow` has them."},
      {"compress", &Options::compress, switchable(compress()), "false",
       "Compresses responses with zstd, Brotli or gzip."},
      {"error_pages", &Options::error_pages, error_pages(), "{}",
       "Bodies for errors that proxyd makes, such as `{502: down.html}`. A reload reads them again."},
  };
}

std::vector<Row<Route>> own_rows(const Type<Backend>& backend) {
  const Default any = Default::unset("any");
  const Default none = Default::unset("none");
  return {
      {"listener", &Route::listener, label(), any, "Matches requests from the listener with this `name`."},
      {"scheme", &Route::scheme, optional(one_of<Scheme>({"http", "https"})), any,
       "Matches the scheme that the client used, following a trusted `X-Forwarded-Proto`."},
      {"host", &Route::hosts, list_of(host_pattern()), any,
       "Matches these hosts, whatever their case, port or final dot. In `*.example.com`, `*` is one label or "
       "more."},
      {"path", &Route::path, path_prefix(), any,
       "Matches by whole segments: `/api` takes `/api` and `/api/x`, but not `/apix`."},
      {"path_exact", &Route::path_exact, optional(exact_path()), any, "Matches just this path."},
      {"path_regex", &Route::path_regex, optional(pattern()), any,
       "Matches where RE2 finds this in the decoded path. It is not anchored."},
      {"methods", &Route::methods, methods(), any, "Matches these methods. `GET` includes `HEAD`."},
      {"backend", &Route::backend, optional(backend_reference(backend)), none,
       "Action: proxy the request. Routes that give the same address share one backend with default "
       "settings."},
      {"files", &Route::files, off_or(files()), none,
       "Action: serve files. With `backend`, that gets whatever is not a GET of a file."},
      {"job", &Route::job, optional(job_reference()), none,
       "Action: store the request, answer 202, and deliver it later."},
      {"respond", &Route::respond, optional(respond()), none, "Action: a fixed response."},
      {"redirect", &Route::redirect, off_or(redirect()), none, "Action: a redirect."},
      {"metrics", &Route::metrics, boolean(), "false", "Action: the daemon's metrics, as Prometheus text."},
      {"ready", &Route::ready, boolean(), "false", "Action: 200, or 503 once the daemon is quitting."},
  };
}

uint64_t identity_of(const Route& route) {
  std::string text =
      concat(route.listener, ' ', route.scheme ? static_cast<int>(*route.scheme) : -1, ' ', route.path, ' ',
             route.path_exact.value_or(""), ' ', route.path_regex ? route.path_regex->text() : "");
  for (const std::string& host : route.hosts) text += concat(' ', host);
  for (const std::string& method : route.methods) text += concat(' ', method);
  return std::hash<std::string>()(text) | 1U;
}

Type<Route> route(const Type<Backend>& backend) {
  std::vector<Row<Route>> rows = own_rows(backend);
  for (Row<Route>& row : option_rows<Route>()) {
    row.key.fallback = Default::unset("`route_defaults`");
    row.key.is_listed_elsewhere = true;
    rows.push_back(std::move(row));
  }
  const Type<Route> type = section(rows);
  return {type.shape, [type](Binder& binder, const Node& node, Route& value) {
            static_cast<RouteOptions&>(value) = binder.config().route_defaults;
            if (node.find("strip_prefix") != nullptr) value.rewrite.reset();
            if (node.find("rate") != nullptr) value.burst.reset();
            type.read(binder, node, value);
            value.identity = identity_of(value);
            check_route(binder, node, value);
          }};
}

}  // namespace

Type<RouteOptions> route_defaults() {
  return checked(section(option_rows<RouteOptions>()), check_route_defaults);
}

Type<std::vector<Route>> routes(const Type<Backend>& backend) {
  return checked(list_of(route(backend)), check_routes);
}

}  // namespace proxyd::config
