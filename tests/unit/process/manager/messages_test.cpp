#include "process/manager/acme/messages.h"

#include <gtest/gtest.h>

namespace proxyd::manager {
namespace {

using namespace std::chrono_literals;

constexpr Time kNewYear = std::chrono::sys_days(std::chrono::year(2027) / 1 / 1);

TEST(RetryAfter, IsSecondsOrADateByTheAuthoritysClock) {
  const auto wait_of = [](const char* text, const char* date = "") {
    return retry_after_of({.retry_after = text, .date = date}, kNewYear).value_or(kNewYear - 1s) - kNewYear;
  };
  EXPECT_EQ(wait_of("120"), 120s);
  EXPECT_EQ(wait_of("99999999999999999999999"), 168h);
  EXPECT_EQ(wait_of("Fri, 01 Jan 2027 01:00:00 GMT"), 1h);
  EXPECT_EQ(wait_of("Fri, 01 Jan 2027 01:00:00 GMT", "Fri, 01 Jan 2027 00:50:00 GMT"), 10min);
  EXPECT_EQ(wait_of("Thu, 01 Jan 1970 00:00:00 GMT"), 0s);
  for (const char* text : {"", "-1", "soon", "1.5"}) EXPECT_EQ(wait_of(text), -1s) << text;
}

TEST(RenewalInfo, TakesAnyOffsetAndFraction) {
  const Result<Window> window = parse_renewal_info(
      R"({"suggestedWindow": {"start": "2027-01-01T02:00:00+02:00", "end": "2027-01-01t00:00:01.123456789z"}})");
  ASSERT_TRUE(window);
  EXPECT_EQ(*window, (Window{kNewYear, kNewYear + 1123ms}));
}

TEST(RenewalInfo, NeedsAWindowThatEndsAfterItStarts) {
  for (const char* end :
       {"2027-01-01T00:00:00Z", "2027-01-02", "2027-01-02T00:00:00", "2027-01-02T00:00:00Zx"}) {
    EXPECT_FALSE(parse_renewal_info(
        std::string(R"({"suggestedWindow": {"start": "2027-01-01T00:00:00Z", "end": ")") + end + "\"}}"))
        << end;
  }
}

TEST(Authorization, LeavesOutUnknownChallengesAndUnsafeTokens) {
  const Result<AuthorizationObject> authorization = AuthorizationObject::parse(R"({"status": "pending",
      "challenges": [{"type": "dns-persist-01", "url": "u"}, {"type": "dns-01", "url": "u", "token": "../x"},
                     {"type": "http-01", "url": "u", "token": "a-_9"}]})");
  ASSERT_TRUE(authorization);
  ASSERT_EQ(authorization->challenges.size(), 1);
  EXPECT_EQ(authorization->challenges.front().type, ChallengeType::http);
}

TEST(Problem, HasTheAuthoritysWordsAsPrintableText) {
  const Failure failure = failure_of({.status = 400, .body = R"({"detail": "no\u001b[2J\nway",
      "type": "urn:ietf:params:acme:error:rejectedIdentifier", "subproblems": [{"detail": "it is reserved"}]})"},
                                     kNewYear);
  EXPECT_EQ(failure.kind, Failure::Kind::refused);
  EXPECT_EQ(failure.problem.type, "rejectedIdentifier");
  EXPECT_EQ(failure.problem.message, "the authority said rejectedIdentifier: no?[2J way: it is reserved");
}

TEST(Problem, FromSomethingInFrontOfTheAuthorityIsTransient) {
  EXPECT_EQ(failure_of({.status = 403, .body = "<html>"}, kNewYear).kind, Failure::Kind::transient);
  EXPECT_EQ(failure_of({.status = 429, .body = "<html>"}, kNewYear).problem.type, "rateLimited");
}

}  // namespace
}  // namespace proxyd::manager
