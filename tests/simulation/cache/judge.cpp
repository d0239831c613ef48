#include "simulation/cache/judge.h"

#include <algorithm>

namespace proxyd::sim::caching {
namespace {

bool is_reusable(const Edition& edition) {
  return edition.page.policy != Policy::no_cache && edition.page.policy < Policy::unstated &&
         edition.page.framing != MessageReader::Framing::close;
}

bool suits(const Edition& edition, const Visit& visit) {
  return edition.visit.page == visit.page &&
         (!edition.page.varies || edition.visit.language == visit.language);
}

std::string_view outcome_in(std::string_view cache_status) {
  for (const std::string_view word : {"detail=", "collapsed", "fwd-status=304", "hit", "fwd="}) {
    const size_t at = cache_status.find(word);
    if (at != kNowhere) return cache_status.substr(at, cache_status.find(';', at) - at);
  }
  return "nothing";
}

// What a response to `visit` should carry of the edition's body. Nothing if its range is not the right one.
std::optional<std::string_view> part_for(const Visit& visit, const Edition& edition,
                                         const Message& response) {
  if (!response.first_line.starts_with("HTTP/1.1 206")) return edition.body;
  const auto [offset, size] = resolve_range(visit.range, edition.body.size());
  if (response.field("content-range") !=
      concat("bytes ", offset, '-', offset + size - 1, '/', edition.body.size()))
    return {};
  return edition.body.substr(offset, size);
}

}  // namespace

Judge::Purge& Judge::begin_purge(std::function<bool(const Page&)> names, const Visit* cause) {
  return purges_.emplace_back(Purge{std::move(names), site_.stamp(), {}, cause});
}

// A Date has whole seconds, so a response may be nearly one second old when it arrives.
void Judge::check_fetch(const Edition& edition) const {
  if (plan_ != Plan::calm || !is_reusable(edition)) return;
  for (const Edition& earlier : site_.editions) {
    if (&earlier == &edition || !earlier.is_fetch || !suits(earlier, edition.visit)) continue;
    world_.require(edition.made_at - earlier.made_at >= edition.page.lifetime - 1100ms, "editions ",
                   earlier.number, " and ", edition.number, " were both fetched, and one would have done");
  }
}

const Edition* Judge::check_head(const Visit& visit, const Message& response, size_t status) {
  const std::string_view cache_status = response.field("cache-status");
  world_.trace("visit ", visit.id, " gets ", status, ", edition ", response.field("x-edition"), ", ",
               cache_status, response.field("proxy-status"));
  const std::string_view cookie = response.field("set-cookie");
  world_.require(cookie.empty() || cookie == concat("visit=", visit.id), "visit ", visit.id, " got ", cookie);
  if (status >= 500) {
    world_.require(plan_ == Plan::faulty, "visit ", visit.id, " got ", status, " from a sound backend");
    return nullptr;
  }
  if (visit.method != "GET" && visit.method != "HEAD") {
    world_.require(status == 204, "visit ", visit.id, " got ", status);
    for (Purge& purge : purges_) {
      if (purge.cause == &visit) purge.ended = site_.stamp();
    }
    return nullptr;
  }
  world_.require(!response.field("x-edition").empty(), "visit ", visit.id, " got proxyd's ", status);
  const Edition& edition = site_.editions.at(to_number(response.field("x-edition")));
  world_.require(suits(edition, visit), "visit ", visit.id, " got another page or variant");
  const bool has_right_status =
      status == 200 || (status == 304 && !visit.etag.empty() && visit.etag == edition.etag) ||
      (!visit.range.empty() &&
       status == (resolve_range(visit.range, edition.body.size()).second > 0 ? 206 : 416));
  world_.require(has_right_status, "visit ", visit.id, " got ", status, " for no reason");
  world_.count_event(concat("cache says ", outcome_in(cache_status)));
  if (&edition.visit == &visit) {
    world_.require(edition.sets_cookie() == !cookie.empty(), "visit ", visit.id, " lost its own cookie");
  } else {
    world_.count_event(concat("stored response gives ", visit.method == "HEAD" ? "HEAD" : concat(status)));
    check_sharing(visit, edition);
    check_age(visit, edition, cache_status);
  }
  check_purges(visit, edition);
  return &edition;
}

void Judge::check_sharing(const Visit& visit, const Edition& edition) const {
  world_.require(!edition.is_personal(), "visit ", visit.id, " got the personal edition ", edition.number);
  world_.require(edition.page.policy != Policy::unstated || visit.user == 0, "visit ", visit.id,
                 " has a cookie, and got a response with no stated lifetime");
  world_.require(edition.page.framing != MessageReader::Framing::close, "edition ", edition.number,
                 " was stored though it has no length");
  if (edition.sets_cookie()) world_.count_event("response is shared without its cookie");
}

// The cache decided no earlier than the visit began. The route's `ttl` counts from the arrival of the head.
void Judge::check_age(const Visit& visit, const Edition& edition, std::string_view cache_status) const {
  const Page& page = edition.page;
  Instant usable_until = edition.made_at + (page.policy == Policy::no_cache ? 0s : page.lifetime);
  if (page.policy == Policy::unstated)
    usable_until = edition.head_read_at.value() + (page.is_lenient() ? kRouteTtl : 0s);
  const auto allow = [&](std::optional<std::chrono::seconds> stated, std::chrono::seconds of_route) {
    world_.require(page.policy != Policy::must_revalidate && page.policy != Policy::no_cache, "edition ",
                   edition.number, " was sent stale though it forbids that");
    usable_until += stated.value_or(page.is_lenient() ? of_route : 0s);
  };
  if (cache_status.ends_with("stale_while_revalidate"))
    allow(page.stale_while_revalidate, kRouteStaleWhileRevalidate);
  if (cache_status.ends_with("stale_if_error")) {
    world_.require(plan_ == Plan::faulty, "visit ", visit.id, " was told that a sound backend had failed");
    allow(page.stale_if_error, kRouteStaleIfError);
  }
  world_.require(visit.opened_at <= usable_until, "visit ", visit.id, " got edition ", edition.number, ", ",
                 (visit.opened_at - usable_until) / 1ms, " ms too late");
}

void Judge::check_purges(const Visit& visit, const Edition& edition) const {
  for (const Purge& purge : purges_) {
    if (!purge.ended || *purge.ended > visit.stamp || !purge.names(edition.page)) continue;
    world_.count_event(purge.cause != nullptr ? "visit follows an unsafe method" : "visit follows a purge");
    world_.require(edition.stamp > purge.began, "visit ", visit.id, " got edition ", edition.number,
                   ", which ", purge.cause != nullptr ? concat("visit ", purge.cause->id) : "an operator",
                   " had purged");
  }
}

// With no validator, a response that breaks off may go on as any later one that starts with the same bytes.
void Judge::check_body(const Visit& visit, const Edition& edition, const Message& response,
                       std::string_view body, bool is_whole) const {
  const auto is_source = [&](const Edition& source) {
    const std::optional<std::string_view> part = part_for(visit, source, response);
    return part && (is_whole ? *part == body : part->starts_with(body));
  };
  const auto is_substitute = [&](const Edition& other) {
    return suits(other, visit) && (!other.is_personal() || &other.visit == &visit) && is_source(other);
  };
  world_.require(
      is_source(edition) || (edition.etag.empty() && std::ranges::any_of(site_.editions, is_substitute)),
      "visit ", visit.id, " got ", body.size(), " bytes that are not edition ", edition.number);
}

}  // namespace proxyd::sim::caching
