#include "services/balance/directory.h"

#include <gtest/gtest.h>

#include <string>

#include "support/crew.h"

namespace proxyd::balance {
namespace {

TEST(BoardDirectory, Holds16384BackendsAndThenOnlyThose) {
  test::BareCrew crew;
  const ipc::Member first(crew.segment, crew.seat(0));
  const ipc::Member second(crew.segment, crew.seat(1));
  Directory& directory = Directory::in(crew.segment);
  for (int number = 0; number < 16'384; ++number) ASSERT_TRUE(directory.open(first, std::to_string(number)));

  const Result<ipc::Window> refused = directory.open(first, "one more");
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().message, "more than 16384 backends are in use");
  EXPECT_EQ(directory.list(first, 0).count, 16'384);
  EXPECT_TRUE(directory.open(second, "0"));
  EXPECT_TRUE(directory.open(second, "16383"));
}

}  // namespace
}  // namespace proxyd::balance
