#include "handlers/auth/password_file.h"

#include <gtest/gtest.h>

#include <ctime>

#include "core/base/text.h"

namespace proxyd::auth {
namespace {

// Both are of "secret". The first takes far longer.
constexpr std::string_view kBcrypt = "$2y$08$7Z0KD2.d8xUJ2qsQUaOKhuYBiDOUx7PsjW9f9YimWknpUOxtaAqeS";
constexpr std::string_view kApr1 = "$apr1$uZ5ZO1zT$EFAR8gjxSY0nqLiuToFeU1";

// The least CPU time of a few tries, which other work on the machine does not change.
double cpu_to_refuse(const PasswordFile& file, std::string_view user) {
  clock_t least = std::numeric_limits<clock_t>::max();
  for (int tries = 0; tries < 5; ++tries) {
    const clock_t began = clock();
    EXPECT_FALSE(file.verify(user, "wrong"));
    least = std::min(least, clock() - began);
  }
  return static_cast<double>(least);
}

TEST(PasswordFile, DoesTheSameWorkToRefuseAnyUser) {
  const PasswordFile file(concat("cheap:", kApr1, "\ncostly:", kBcrypt, "\nlocked:!\n"));
  const double costly = cpu_to_refuse(file, "costly");
  for (const std::string_view user : {"cheap", "locked", "unknown"})
    EXPECT_GT(cpu_to_refuse(file, user), costly / 3) << user;
}

TEST(PasswordFile, NeverAcceptsThePasswordOfTheHashThatStandsInForAnUnknownUser) {
  const PasswordFile file(concat("ann:", kApr1, "\nlocked:!", kApr1, '\n'));
  EXPECT_TRUE(file.verify("ann", "secret"));
  for (const std::string_view user : {"bob", "locked", ""}) EXPECT_FALSE(file.verify(user, "secret")) << user;
}

TEST(PasswordFile, KeepsTheFirstLineOfAUserAndWarnsOfTheNext) {
  const PasswordFile file(concat("ann:", kApr1, "\n\nann:", kBcrypt, '\n'));
  EXPECT_EQ(*file.hash_of("ann"), kApr1);
  ASSERT_EQ(file.problems().size(), 1U);
  EXPECT_EQ(file.problems()[0].line, 3U);
  EXPECT_FALSE(file.problems()[0].is_mistake);
}

}  // namespace
}  // namespace proxyd::auth
