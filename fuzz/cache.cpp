// What the cache parses. The input is read as a response's fields, one on each line, and also whole: as a
// list of directives, a purge, a file's name and a stored head.
#include "handlers/cache/stored_head.h"
#include "handlers/cache/vary.h"
#include "protocol/http/cache_control.h"
#include "support/messages.h"

namespace proxyd::fuzz {
namespace {

using namespace std::chrono_literals;
using cache::Purge;
using cache::StoredHead;
using http::CacheControl;
using telemetry::CacheReason;

constexpr WallTime kArrival{784'111'777s};
constexpr limits::SipKey kSeed{1, 2};

// In a form that both parsers must accept.
std::string spell(const CacheControl& control) {
  std::string text = "other";
  for (const auto& [name, time] : {std::pair("max-age", control.max_age),
                                   {"s-maxage", control.s_maxage},
                                   {"stale-while-revalidate", control.stale_while_revalidate},
                                   {"stale-if-error", control.stale_if_error}}) {
    PROXYD_CHECK(!time || (*time >= 0s && *time <= http::kLongestDelta));
    if (time) text += concat(", ", name, '=', time->count());
  }
  for (const auto& [name, is_set] : {std::pair("public", control.is_public),
                                     {"private", control.is_private},
                                     {"no-cache", control.no_cache},
                                     {"no-store", control.no_store},
                                     {"must-revalidate", control.must_revalidate},
                                     {"proxy-revalidate", control.proxy_revalidate},
                                     {"must-understand", control.must_understand},
                                     {"only-if-cached", control.only_if_cached}}) {
    if (is_set) text += concat(", ", name);
  }
  return text;
}

void check_directives(std::string_view list, Arena& arena) {
  const CacheControl control = CacheControl::parse(list, arena);
  for (const std::string& text :
       {spell(control), spell(CacheControl::parse_targeted(list, arena).value_or(control))}) {
    PROXYD_CHECK(spell(CacheControl::parse(text, arena)) == text);
    PROXYD_CHECK(spell(CacheControl::parse_targeted(text, arena).value()) == text);
  }
  PROXYD_CHECK(spell(CacheControl::parse(uppercase(list), arena)) == spell(control));
  // Nothing before or after a prohibition undoes it, not even an open quote.
  PROXYD_CHECK(CacheControl::parse(concat("private, ", list), arena).is_private);
  PROXYD_CHECK(CacheControl::parse(concat(list, ", no-store"), arena).no_store);
  const std::chrono::seconds age = http::parse_age(list);
  PROXYD_CHECK(age >= 0s && age <= http::kLongestDelta && http::parse_age(concat(age.count())) == age);
}

void check_purge(Purge::Kind kind, std::string_view text) {
  const Result<Purge> purge = Purge::parse(kind, text);
  if (!purge) return;
  const cache::PurgeRecord record = cache::PurgeRecord::of(*purge, kSeed);
  if (kind == Purge::Kind::tag) {
    PROXYD_CHECK(cache::PurgeMatcher({"a", "/"}, concat("x ", purge->text, ",y"), kSeed).matches(record));
    PROXYD_CHECK(!cache::PurgeMatcher({"a", "/"}, concat(purge->text, 'x'), kSeed).matches(record));
    return;
  }
  PROXYD_CHECK(purge->text.starts_with('/') && purge->host == lowercase(purge->host));
  const auto names = [&](const cache::Url& url) {
    return cache::PurgeMatcher(url, "", kSeed).matches(record);
  };
  PROXYD_CHECK(names(purge->url()));
  PROXYD_CHECK(names({concat(purge->host, 'x'), purge->text}) == purge->host.empty());
  PROXYD_CHECK(names({purge->host, concat(purge->text, 'x')}) == (kind == Purge::Kind::prefix));
}

void check_stored_bytes(std::string_view bytes, Arena& arena) {
  if (const std::optional<cache::EntryName> name = cache::EntryName::parse(bytes))
    PROXYD_CHECK(name->to_string() == bytes && !contains(bytes, "/") && !contains(bytes, "."));
  const std::optional<StoredHead> stored = StoredHead::decode(bytes);
  if (!stored) return;
  PROXYD_CHECK(stored->encode() == bytes);
  http::ResponseHead head(arena);
  stored->copy_to(head);
  PROXYD_CHECK(StoredHead::encode_fields(head.fields, "").size() <= stored->fields.size());
}

void check_vary(const http::Fields& fields) {
  const std::string names = cache::vary_names(fields);
  http::Fields again(fields.arena());
  again.add("Vary", names);
  PROXYD_CHECK(cache::vary_names(again) == names && names == lowercase(names));
  PROXYD_CHECK(!fields.has("Content-Encoding") || http::list_has(names, "accept-encoding"));
}

void check_storing(const http::ResponseHead& head, const cache::Assessment& assessment) {
  const std::string fields = StoredHead::encode_fields(head.fields, assessment.unshared_fields);
  const std::string bytes =
      StoredHead{.freshness = assessment.freshness, .status = head.status, .fields = fields}.encode();
  http::ResponseHead stored(head.fields.arena());
  StoredHead::decode(bytes).value().copy_to(stored);
  PROXYD_CHECK(stored.status == head.status && !stored.fields.has("Set-Cookie") && !stored.fields.has("Age"));
  FieldList kept = list_of(head.fields);
  std::erase_if(kept, [&](const auto& field) { return !stored.fields.has(field.first); });
  PROXYD_CHECK(list_of(stored.fields) == kept);
}

void check_assessment(const http::ResponseHead& head, const cache::Options& options) {
  const auto assess = [&](const cache::Credentials& credentials) {
    return cache::assess(head, options, credentials, kArrival, 1s);
  };
  const cache::Assessment anonymous = assess({});
  const bool is_stored = anonymous.refusal == CacheReason::none;
  // A request with credentials stores just what it would be given.
  for (const cache::Credentials credentials :
       {cache::Credentials{false, true}, {true, false}, {true, true}}) {
    PROXYD_CHECK((assess(credentials).refusal == CacheReason::none) ==
                 (is_stored && anonymous.freshness.suits(credentials)));
  }
  if (!is_stored) return;
  const cache::Freshness& freshness = anonymous.freshness;
  PROXYD_CHECK(freshness.age(kArrival) >= 1s && freshness.lifetime >= 0s);
  PROXYD_CHECK(!freshness.is_fresh(kArrival + http::kLongestDelta));
  if (!head.fields.has("CDN-Cache-Control"))
    PROXYD_CHECK(!CacheControl::parse(head.fields.joined("Cache-Control"), head.fields.arena()).is_private);
  check_storing(head, anonymous);
}

}  // namespace

void check_input(std::string_view bytes) {
  Arena arena;
  check_directives(bytes, arena);
  for (const Purge::Kind kind : {Purge::Kind::url, Purge::Kind::prefix, Purge::Kind::tag})
    check_purge(kind, bytes);
  check_stored_bytes(bytes, arena);

  http::ResponseHead head(arena);
  while (!bytes.empty()) {
    std::string_view line = take_until(bytes, '\n');
    const std::string_view name = take_until(line, ':');
    if (!name.empty() && http::kTokenChars.span(name) == name.size()) head.fields.add(name, trim(line));
  }
  check_vary(head.fields);
  for (const uint16_t status : std::array<uint16_t, 2>{200, 599}) {
    head.status = status;
    check_assessment(head, {});
    check_assessment(head,
                     {.ttl = {{{{200, 299}, 1min}}}, .stale_while_revalidate = 5s, .stale_if_error = 1h});
  }
}

}  // namespace proxyd::fuzz
