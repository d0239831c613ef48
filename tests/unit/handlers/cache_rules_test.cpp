#include <gtest/gtest.h>

#include "handlers/cache/stored_head.h"
#include "handlers/cache/vary.h"
#include "protocol/http/date.h"
#include "support/cache_rig.h"

namespace proxyd::cache {
namespace {

using namespace std::chrono_literals;

// Sun, 06 Nov 1994 08:49:37 GMT
constexpr WallTime kArrival{784'111'777s};
constexpr Credentials kCookie{.is_outside_key = true};
constexpr Credentials kAuthorization{.has_authorization = true, .is_outside_key = true};

// `lines` has a field on each line.
void add_lines(std::string_view lines, http::Fields& fields) {
  while (!lines.empty()) {
    std::string_view line = take_until(lines, '\n');
    const std::string_view name = take_until(line, ':');
    fields.add(name, trim(line));
  }
}

std::string lines_of(const http::Fields& fields) {
  std::string lines;
  for (const http::Field& field : fields) lines += concat(field.name, ": ", field.value, '\n');
  return lines;
}

class CacheRules : public testing::Test {
 protected:
  using Cases = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  http::ResponseHead& response(std::string_view lines, uint16_t status = 200) {
    auto& head = arena_.make<http::ResponseHead>(arena_);
    head.status = status;
    add_lines(arena_.copy(lines), head.fields);
    return head;
  }
  Freshness freshness(std::string_view lines, Duration delay = {}) {
    return assess(response(lines), options_, {}, kArrival, delay).freshness;
  }
  // The seconds for which it is fresh, or why it is not stored.
  std::string verdict(const http::ResponseHead& head, const Credentials& credentials = {}) const {
    const Assessment assessment = assess(head, options_, credentials, kArrival, {});
    if (assessment.refusal == telemetry::CacheReason::none)
      return concat(assessment.freshness.time_left(kArrival) / 1s);
    return std::string(telemetry::CacheResult{{}, assessment.refusal}.reason_name());
  }
  void expect(Cases cases, const Credentials& credentials = {}) {
    for (const auto& [lines, expected] : cases)
      EXPECT_EQ(verdict(response(lines), credentials), expected) << lines;
  }

  Arena arena_;
  Options options_;
};

TEST_F(CacheRules, TheFirstSourceOfALifetimeCounts) {
  options_.ttl = {{{200, 200}, 50s}};
  expect({{"CDN-Cache-Control: max-age=10\nCache-Control: no-store", "10"},
          {"CDN-Cache-Control: max-age=?\nCache-Control: max-age=30", "30"},
          {"CDN-Cache-Control: public\nExpires: Sun, 06 Nov 1994 08:50:17 GMT", "50"},
          {"Cache-Control: max-age=30\nCache-Control: s-maxage=20", "20"},
          {"Cache-Control: max-age=30\nExpires: Sun, 06 Nov 1994 08:50:17 GMT", "30"},
          {"Expires: Sun, 06 Nov 1994 08:50:17 GMT", "40"},
          {"Expires: 0", "no_lifetime"},
          {"Last-Modified: Sun, 06 Nov 1994 08:39:37 GMT", "50"},
          {"Pragma: no-cache", "no_lifetime"},
          {"Pragma: no-cache\nCache-Control: max-age=30", "30"}});
  EXPECT_EQ(verdict(response("", 404)), "no_lifetime");
}

TEST_F(CacheRules, WithNoTtlATenthOfTheTimeSinceAChangeIsGuessed) {
  expect({{"Last-Modified: Sun, 06 Nov 1994 08:39:37 GMT", "60"},
          {"Last-Modified: Thu, 01 Jan 1970 00:00:00 GMT", "86400"},
          {"Last-Modified: Mon, 07 Nov 1994 08:39:37 GMT", "0"},
          {"", "no_lifetime"}});
  EXPECT_EQ(verdict(response("Last-Modified: Sun, 06 Nov 1994 08:39:37 GMT", 302)), "no_lifetime");
}

TEST_F(CacheRules, WhatHasNoLifetimeIsKeptOnlyForItsValidator) {
  expect({{"Cache-Control: max-age=0", "no_lifetime"},
          {"Cache-Control: max-age=0\nETag: \"a\"", "0"},
          {"Cache-Control: max-age=60, no-cache", "no_lifetime"},
          {"Cache-Control: max-age=60, no-cache\nETag: \"a\"", "0"}});
}

TEST_F(CacheRules, AgeIsTheGreaterOfWhatTheDateAndTheAgeSay) {
  expect({{"Cache-Control: max-age=60\nAge: 15", "45"},
          {"Cache-Control: max-age=60\nAge: 15\nDate: Sun, 06 Nov 1994 08:49:17 GMT", "40"},
          {"Cache-Control: max-age=60\nDate: Sun, 06 Nov 1994 09:49:37 GMT", "60"},
          {"Cache-Control: max-age=60\nAge: 99999999999", "no_lifetime"},
          {"Expires: Fri, 31 Dec 9999 23:59:59 GMT", "2147483648"}});
  const Freshness slow = freshness("Cache-Control: max-age=60\nAge: 15", 5s);
  EXPECT_TRUE(slow.is_fresh(kArrival + 40s - 1ms));
  EXPECT_FALSE(slow.is_fresh(kArrival + 40s));
  EXPECT_FALSE(slow.is_fresh(kArrival - 1min)) << "the clock was set back";
}

TEST_F(CacheRules, SomeResponsesAreNeverStored) {
  for (const auto& [line, reason] : Cases{{"Cache-Control: no-store", "no_store"},
                                          {"Cache-Control: private, public", "private"},
                                          {"Set-Cookie: a=1", "set_cookie"},
                                          {"Vary: Accept, *", "vary"},
                                          {"Content-Type: text/event-stream", "streaming"},
                                          {"X-Accel-Buffering: no", "streaming"},
                                          {"X-Accel-Redirect: /a", "streaming"},
                                          {"Trailer: A", "streaming"}})
    EXPECT_EQ(verdict(response(concat("Cache-Control: max-age=60\n", line))), reason) << line;
  for (const uint16_t status : std::array<uint16_t, 4>{206, 304, 412, 416})
    EXPECT_EQ(verdict(response("Cache-Control: max-age=60", status)), "status");
  http::ResponseHead& unframed = response("Cache-Control: max-age=60");
  unframed.framing.ends_at_close = true;
  EXPECT_EQ(verdict(unframed), "no_length");
}

TEST_F(CacheRules, MustUnderstandLiftsNoStoreForAKnownStatus) {
  constexpr std::string_view kLine = "Cache-Control: max-age=60, no-store, must-understand";
  EXPECT_EQ(verdict(response(kLine, 200)), "60");
  EXPECT_EQ(verdict(response(kLine, 599)), "no_store");
}

TEST_F(CacheRules, CookiesAndLoginsNeedTheApplicationsWord) {
  options_.ttl = {{{200, 200}, 50s}};
  expect({{"Set-Cookie: a=1\nCache-Control: public", "50"},
          {"Set-Cookie: a=1\nCache-Control: s-maxage=60", "60"},
          {"Set-Cookie: a=1\nCache-Control: max-age=60, no-cache=\"set-cookie\"", "60"},
          {"Set-Cookie: a=1\nCache-Control: max-age=60, no-cache=\"Other\"", "set_cookie"}});
  expect({{"", "credentials"},
          {"Cache-Control: max-age=0\nETag: \"a\"", "credentials"},
          {"Cache-Control: max-age=60", "60"}},
         kCookie);
  expect({{"Cache-Control: max-age=60", "authorization"},
          {"Cache-Control: public", "authorization"},
          {"Cache-Control: max-age=60, public", "60"},
          {"Cache-Control: max-age=60, must-revalidate", "60"},
          {"Cache-Control: s-maxage=60", "60"}},
         kAuthorization);
  EXPECT_FALSE(freshness("").suits(kCookie));
  EXPECT_FALSE(freshness("Cache-Control: max-age=60").suits(kAuthorization));
}

TEST_F(CacheRules, AResponsesOwnStaleWindowsComeBeforeTheRoutes) {
  options_.stale_while_revalidate = 5s;
  options_.stale_if_error = 7s;
  for (const auto& [directives, windows] : Cases{{"", "5 7"},
                                                 {"stale-while-revalidate=2", "2 7"},
                                                 {"stale-if-error=0", "5 0"},
                                                 {"s-maxage=10", "0 0"},
                                                 {"s-maxage=10, stale-if-error=9", "0 9"},
                                                 {"must-revalidate, stale-if-error=9", "0 0"},
                                                 {"proxy-revalidate", "0 0"}}) {
    const Freshness stored = freshness(concat("Cache-Control: max-age=10, ", directives));
    int while_revalidating = 0;
    int if_error = 0;
    for (WallTime now = kArrival + 11s; now < kArrival + 30s; now += 1s) {
      while_revalidating += stored.allows_stale_while_revalidating(options_, now) ? 1 : 0;
      if_error += stored.allows_stale_if_error(options_, now) ? 1 : 0;
    }
    EXPECT_EQ(concat(while_revalidating, ' ', if_error), windows) << directives;
  }
}

TEST_F(CacheRules, AStoredHeadComesBackWithoutWhatIsForOneClient) {
  const std::string fields = StoredHead::encode_fields(
      response("A: 1\nset-cookie: a=1\nAge: 5\nEmpty:\nX-Own: 2\nA: 3\nAuthentication-Info: x").fields,
      "b, x-own");
  const Freshness kept = freshness("Cache-Control: max-age=60");
  const std::string bytes =
      StoredHead{7, kept, 0, 404, "Gone Away", "accept", {"a.test", "/x"}, "t u", fields}.encode();
  const StoredHead stored = StoredHead::decode(bytes).value();
  EXPECT_EQ(concat(stored.check, ' ', stored.length.value(), ' ', stored.freshness.time_left(kArrival) / 1s,
                   ' ', stored.vary, ' ', stored.url.host, stored.url.target, ' ', stored.tags),
            "7 0 60 accept a.test/x t u");
  http::ResponseHead head(arena_);
  stored.copy_to(head);
  EXPECT_EQ(concat(head.status, ' ', head.reason, '\n', lines_of(head.fields)),
            "404 Gone Away\nA: 1\nEmpty: \nA: 3\n");
  EXPECT_FALSE(StoredHead::decode(StoredHead().encode()).value().length);
  for (size_t size = 0; size < bytes.size() - fields.size(); ++size)
    EXPECT_FALSE(StoredHead::decode(std::string_view(bytes).substr(0, size))) << size;
}

TEST_F(CacheRules, A304ReplacesFieldsButNotThoseOfTheBytes) {
  http::Fields& stored = response("A: 1\nA: 2\nB: 3\nETag: \"old\"\nContent-Encoding: gzip").fields;
  update_fields(stored, response("a: 4\nC: 5\nETag: \"new\"\nContent-Encoding: br").fields);
  EXPECT_EQ(lines_of(stored), "B: 3\nETag: \"old\"\nContent-Encoding: gzip\na: 4\nC: 5\n");
}

TEST_F(CacheRules, VaryIsSortedAndACodingImpliesIt) {
  EXPECT_EQ(vary_names(response("").fields), "");
  EXPECT_EQ(vary_names(response("Vary: B, a,,\nVary: b").fields), "a,b");
  EXPECT_EQ(vary_names(response("Content-Encoding: gzip\nVary: Cookie").fields), "accept-encoding,cookie");
}

TEST_F(CacheRules, RequestsShareAVariantOnlyIfTheBackendCannotTellThemApart) {
  test::CacheHost host;
  const test::CacheWorker worker(host);
  const auto key_for = [&](std::string_view lines, std::string_view names = "accept-language,x-a,x-b") {
    http::RequestHead request(arena_);
    add_lines(lines, request.fields);
    Key key;
    select_variant(worker.store(), names, request, key);
    return key;
  };
  for (const auto& [one, other] : Cases{{"X-A: 1\nOther: 1", "x-a: 1\nOther: 2"},
                                        {"X-A: 1\nX-B: 2", "X-B: 2\nX-A: 1"},
                                        {"X-A: 1, 2", "X-A: 1\nX-A: 2"},
                                        {"Accept-Language: en, DE", "Accept-Language: EN,de"}})
    EXPECT_TRUE(key_for(one).has_variant_of(key_for(other))) << one;
  for (const auto& [one, other] : Cases{{"X-A: a", "X-A: A"},
                                        {"X-A:", ""},
                                        {"X-A: 1", "X-B: 1"},
                                        {"X-A: 1", "X_A: 1"},
                                        {"X_A: 1", ""},
                                        {"X-A: 12\nX-B: 3", "X-A: 1\nX-B: 23"}})
    EXPECT_FALSE(key_for(one).has_variant_of(key_for(other))) << one;
  EXPECT_NE(key_for("", "x-a").selector, key_for("", "x-b").selector);
  EXPECT_TRUE(key_for("X-A: 1", "").has_variant_of({}));
}

}  // namespace
}  // namespace proxyd::cache
