#include "handlers/cache/module.h"

#include "config/route_types.h"
#include "handlers/cache/cache_responder.h"
#include "handlers/cache/pass_filter.h"
#include "handlers/compress/module.h"
#include "request/explanation.h"
#include "request/key_text.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"

namespace proxyd::cache {
namespace {

using request::HandlerChain;
using request::Request;
using telemetry::CacheReason;

struct Settings {
  std::optional<Options> cache;
};

class CacheFilter final : public ResumeFilter {
 public:
  CacheFilter(Request& request, http::Stream& stream, const CachedRequest& cached)
      : ResumeFilter(request, stream), cached_(cached) {}

 private:
  http::ResponderPtr make_attempt() override {
    // A client that is being sent the whole must get the whole again, whatever it asked for.
    if (is_resuming() && first_status() != 206) {
      remove_conditions(request().upstream_head->fields);
      cached_.facts.has_range = cached_.facts.has_conditions = false;
    }
    return http::ResponderPtr(new CacheResponder(request(), *this, cached_));
  }

  CachedRequest cached_;
};

class CacheHandler final : public request::Handler {
 public:
  CacheHandler(const Options& options, const compress::Compress* compress, const std::string& scope,
               bool copies_fields)
      : options_(options), compress_(compress), keys_(options.key, scope, copies_fields) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    const RequestFacts facts = RequestFacts::of(request, options_);
    if (facts.bypass != CacheReason::none)
      return request::make_filter<PassFilter>(request, stream, next, facts.bypass);
    normalize_authority(request);
    return http::ResponderPtr(
        new CacheFilter(request, stream, {options_, compress_, next, facts, keys_.make(request)}));
  }

  http::ResponderPtr explain(Request& request, http::Stream& stream, HandlerChain next,
                             request::Explanation& explanation) const override {
    explanation.note("cache", describe(request));
    return next(request, stream);
  }

 private:
  std::string describe(const Request& request) const {
    switch (RequestFacts::of(request, options_).bypass) {
      case CacheReason::none: break;
      case CacheReason::rule: return "skipped, since the request meets `bypass`";
      case CacheReason::method: return "skipped for this method";
      default: return "skipped, since the request has a body or a field that rules it out";
    }
    const bool has_credentials = keys_.make(request).credentials.is_outside_key;
    return concat("by ", request::key_text(options_.key),
                  has_credentials ? "; the request has credentials, so only a stated lifetime counts" : "");
  }

  const Options& options_;
  const compress::Compress* compress_;
  KeyMaker keys_;
};

// A write often has a route of its own, which has no `cache`.
class InvalidatingHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (is_safe_method(request.upstream_head->method)) return next(request, stream);
    return request::make_filter<PassFilter>(request, stream, next, CacheReason::none);
  }
};

bool can_cache(const routing::Match& match, const routing::RouteTraits& traits) {
  return traits.calls_backend && match.action != "job";
}

bool can_cache(const config::Route& route) {
  return can_cache(route.get<routing::Match>(), route.get<routing::RouteTraits>());
}

std::vector<config::Key> option_keys() {
  return {route_key("cache", &Settings::cache, switchable(options_type()), "false",
                    "Keep the backend's responses in [the cache](cache.md), and answer from there.")};
}

void describe(const config::Config& /*config*/, const config::Route& route, routing::RouteTraits& traits) {
  const std::optional<Options>& options = route.get<Settings>().cache;
  if (!options) return;
  traits.highest_capture =
      std::max({traits.highest_capture, options->key.highest_capture(), options->bypass.highest_capture()});
}

void check_route(config::Binder& binder, const config::Node& node, const config::Route& route) {
  if (!can_cache(route)) routing::warn_of_unused(binder, node, {"cache"}, "`backend` or `php`");
}

void finish_config(config::Binder& binder, const config::Node& /*root*/) {
  config::Config& config = binder.config();
  config.cache.is_used = std::ranges::any_of(config.routes, [](const config::Route& route) {
    return route.get<Settings>().cache && can_cache(route);
  });
}

// Names, unlike positions, stay the same when a reload adds a route or a backend.
std::string scope_of(const routing::RouteBuilder& route) {
  std::string scope(Digits(route.entry().match.identity()).view());
  for (const size_t backend : route.traits().backends)
    scope += concat(' ', route.config().backends[backend].name);
  return scope;
}

void install(routing::RouteBuilder& route) {
  if (!route.config().cache.is_used || !can_cache(route.entry().match, route.traits())) return;
  const std::optional<Options>& options = route.settings<Settings>().cache;
  if (!options) return route.add<InvalidatingHandler>(routing::Phase::cache);
  const std::optional<compress::Compress>& compress = route.settings<compress::Settings>().compress;
  route.add<CacheHandler>(routing::Phase::cache, std::cref(*options), compress ? &*compress : nullptr,
                          scope_of(route), route.traits().copies_fields);
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys,
                              .describe = describe,
                              .check_route = check_route,
                              .finish_config = finish_config,
                              .install = install};

}  // namespace proxyd::cache
