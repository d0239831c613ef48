#include <gtest/gtest.h>

#include <string>

#include "services/balance/backend_directory.h"
#include "support/fake_master.h"

namespace proxyd::balance {
namespace {

TEST(BackendDirectory, Holds16384BackendsAndThenOnlyThose) {
  test::MinimalFakeMaster master;
  const ipc::LocalWorker first(master.segment, master.add_worker(0));
  const ipc::LocalWorker second(master.segment, master.add_worker(1));
  BackendDirectory& directory = BackendDirectory::in(master.segment);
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
