// The rows for routes. See schema.cpp.
#include "config/route_rules.h"
#include "config/route_types.h"
#include "config/rules.h"
#include "config/schema.h"

namespace proxyd::config {
namespace {

Type<Respond> respond() {
  const Type<Respond> type = section<Respond>(
      {
          {"status", &Respond::status, number({.min = 200, .max = 599}), "200", "Its status."},
          {"body", &Respond::body, text(), "\"\"", "Its body, as plain text."},
      },
      "status");
  return checked(type, check_respond);
}

Type<Route> route(const Type<Backend>& backend) {
  const Default any = Default::unset("any");
  const Default none = Default::unset("none");
  return section<Route>({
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
      {"respond", &Route::respond, optional(respond()), none, "Action: a fixed response."},
      {"metrics", &Route::metrics, boolean(), "false", "Action: the daemon's metrics, as Prometheus text."},
      {"ready", &Route::ready, boolean(), "false", "Action: 200, or 503 once the daemon is quitting."},
      {"buffer_request", &Route::buffer_request, boolean(), "true",
       "Whether a request reaches the backend only once it is complete. `false` streams uploads."},
      {"max_body", &Route::max_body, optional(body_limit()), Default::unset("`clients.max_body`"),
       "A request's body, on this route."},
      {"response_timeout", &Route::response_timeout, optional(timeout()), Default::unset("the backend's"),
       "Without progress from the server, on this route."},
      {"priority", &Route::priority, one_of<Priority>({"high", "normal", "low"}), "normal",
       "Order in queues. A higher priority pushes a lower one out of a full queue."},
  });
}

}  // namespace

Type<std::vector<Route>> routes(const Type<Backend>& backend) {
  return checked(list_of(checked(route(backend), check_route)), check_routes);
}

}  // namespace proxyd::config
