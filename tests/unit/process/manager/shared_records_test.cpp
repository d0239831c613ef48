#include "process/manager/fleet/shared_records.h"

#include <gtest/gtest.h>

namespace proxyd::manager {
namespace {

using namespace std::chrono_literals;

constexpr Time kFailedAt{std::chrono::days(20'000)};

SharedFailure failure_under(std::vector<std::string> settings) {
  return {.backoff = {.failures = 2,
                      .failed_at = kFailedAt,
                      .retry_at = kFailedAt + 1min,
                      .settings = settings.back()},
          .failed_settings = settings};
}

TEST(SharedCertificate, IsRefusedUnlessItsChecksumIsThereAndRight) {
  std::string text = SharedCertificate{"chain", kFailedAt, 3}.to_text();
  const Result<SharedCertificate> read = SharedCertificate::parse(text);
  ASSERT_TRUE(read);
  EXPECT_EQ(std::tie(read->pem, read->rank, read->hasty_renewals), std::tuple("chain", kFailedAt, 3U));
  EXPECT_FALSE(SharedCertificate::parse(text.substr(text.find('{'))));
  EXPECT_FALSE(SharedCertificate::parse(text.replace(text.find("chain"), 1, "C")));
  EXPECT_FALSE(SharedCertificate::parse(with_checksum("[]")));
}

TEST(SharedFailure, HoldsForSettingsThatHaveFailed) {
  const SharedFailure failure = failure_under({"a", "b"});
  EXPECT_EQ(failure.backoff_for("a", kFailedAt).ends_at(kFailedAt, "a"), kFailedAt + 1min);
  EXPECT_LE(failure.backoff_for("c", kFailedAt).ends_at(kFailedAt, "c"), kFailedAt);
  const SharedFailure of_many = failure_under({"1", "2", "3", "4", "5", "6", "7", "8"});
  EXPECT_EQ(of_many.backoff_for("c", kFailedAt).ends_at(kFailedAt, "c"), kFailedAt + 1min);
}

TEST(SharedFailure, RetryAfterHoldsForAllSettingsAndForAWeekAtMost) {
  SharedFailure failure = failure_under({"a"});
  failure.backoff.retry_after = kFailedAt + std::chrono::years(1);
  EXPECT_EQ(SharedFailure::parse(failure.to_text())->backoff_for("c", kFailedAt).ends_at(kFailedAt, "c"),
            kFailedAt + std::chrono::weeks(1));
}

TEST(SharedFailure, HoldsAsLongWhereTheClockIsSlow) {
  const Time now = kFailedAt - 5h;
  EXPECT_EQ(failure_under({"a"}).backoff_for("a", now).ends_at(now, "a"), now + 1min);
}

TEST(SharedFailure, FollowsAnEarlierOneByTimeOrByCount) {
  const SharedFailure failure = failure_under({"a"});
  EXPECT_TRUE(failure.follows(std::nullopt));
  EXPECT_FALSE(failure.follows(failure.backoff));
  EXPECT_TRUE(failure.follows(Backoff{.failures = 9, .failed_at = kFailedAt - 1s}));
  EXPECT_TRUE(failure.follows(Backoff{.failures = 1, .failed_at = kFailedAt + 1h}));
}

TEST(SharedChallenge, HasOnlyAKeyAuthorization) {
  const SharedChallenge challenge{ChallengeType::tls_alpn, "to-ken.thumb_print"};
  EXPECT_EQ(*SharedChallenge::parse(challenge.to_text()), challenge);
  for (const std::string& text : std::vector<std::string>{
           "", "http-01", "http-01 a", "http-01 .b", "http-01 a.", "http-01 a.b.c", "http-01 a.<b>",
           "http-01 ../a.b", "dns-01 a.b", "other a.b", "http-01 a." + std::string(3000, 'b')})
    EXPECT_FALSE(SharedChallenge::parse(text)) << text;
}

}  // namespace
}  // namespace proxyd::manager
