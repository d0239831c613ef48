#include "handlers/cache/options.h"

#include <array>

#include "config/schema.h"
#include "config/wording.h"
#include "request/template_schema.h"

namespace proxyd::cache {
namespace {

using namespace config;

// An error or a temporary redirect is kept only if its status is listed.
constexpr auto kUsualStatuses = std::to_array<uint16_t>({200, 203, 204, 300, 301, 308, 404, 410});

Type<Duration> time_to_keep() {
  return duration({.max = std::chrono::hours(24 * 365 * 50), .off = Duration()});
}

void read_ttl_of_status(Binder& binder, const Entry& entry, std::vector<Ttl>& list) {
  const Result<StatusRange> statuses = parse_status_range(entry.key, {});
  if (!statuses) return binder.mistake(entry.at, concat(quote(entry.key), ' ', statuses.error().message));
  if (statuses->first == statuses->last && !may_store_status(statuses->first))
    return binder.mistake(entry.at,
                          concat("a ", entry.key, " answers one client's request, and is never stored"));
  const Binder::Scope scope(binder, entry.key);
  Ttl ttl{*statuses, {}};
  time_to_keep().read(binder, *entry.value, ttl.lifetime);
  // A status comes before its class.
  list.insert(statuses->first == statuses->last ? list.begin() : list.end(), ttl);
}

Type<std::vector<Ttl>> ttl_type() {
  return {{"duration, or a map from a status or a class to a duration"},
          [](Binder& binder, const Node& node, std::vector<Ttl>& list) {
            if (node.kind == Node::Kind::map) {
              for (const Entry& entry : node.entries) read_ttl_of_status(binder, entry, list);
              return;
            }
            Duration lifetime{};
            time_to_keep().read(binder, node, lifetime);
            for (const uint16_t status : kUsualStatuses) list.push_back({{status, status}, lifetime});
          }};
}

// `{}` stands for no condition, and so for no request.
Type<request::Conditions> bypass_type() {
  const Type<request::Conditions> when = request::conditions_type();
  return {when.shape, [when](Binder& binder, const Node& node, request::Conditions& conditions) {
            if (node.kind != Node::Kind::map || !node.entries.empty()) when.read(binder, node, conditions);
          }};
}

void check_key(Binder& binder, const Node& node, const request::Template& key) {
  if (!key.parts.empty() && key.is_fixed())
    binder.mistake(node.at, "the key has no variable, so every request would get the same response");
}

}  // namespace

Type<Options> options_type() {
  return section<Options>({
      {"ttl", &Options::ttl, optional(ttl_type()), Default::unset("none"),
       "The lifetime of a response that states none, such as `10m` or `{200: 10m, 404: 30s}`. It does not "
       "apply "
       "to a request with cookies or other credentials, unless `key` has them."},
      {"key", &Options::key, checked(request::template_type(Stage::authenticated), check_key),
       "$scheme://$host$request_uri", "Requests for which this has the same value share a response."},
      {"bypass", &Options::bypass, bypass_type(), "{}",
       "Requests that meet these [conditions](routes.md#conditions) neither use nor fill the cache."},
      {"stale_while_revalidate", &Options::stale_while_revalidate, time_to_keep(), "0s",
       "For how long a stale response is sent at once, while it is renewed in the background."},
      {"stale_if_error", &Options::stale_if_error, time_to_keep(), "0s",
       "For how long a stale response is sent if the backend fails."},
  });
}

}  // namespace proxyd::cache
