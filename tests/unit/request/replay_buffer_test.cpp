#include "request/replay_buffer.h"

#include <gtest/gtest.h>

namespace proxyd::request {
namespace {

ReplayBuffer keeping(std::initializer_list<std::string_view> pieces) {
  ReplayBuffer buffer;
  buffer.start_keeping();
  for (const std::string_view piece : pieces) buffer.keep(Slice::copy_of(piece));
  return buffer;
}

std::string read_rest(ReplayBuffer& buffer) {
  std::string bytes;
  while (buffer.has_unread()) bytes += buffer.read(3).view();
  return bytes;
}

TEST(ReplayBuffer, RepeatsEverythingAfterEachRewind) {
  const std::string large(kSmallSize + 1, 'x');
  ReplayBuffer buffer = keeping({"ab", large});
  EXPECT_FALSE(buffer.has_unread());
  buffer.rewind();
  EXPECT_EQ(read_rest(buffer), "ab" + large);
  buffer.keep(Slice::copy_of("c"));
  EXPECT_FALSE(buffer.has_unread());
  buffer.rewind();
  EXPECT_EQ(read_rest(buffer), "ab" + large + "c");
}

TEST(ReplayBuffer, FreesWhatHasBeenReadWhenItStopsKeeping) {
  ReplayBuffer buffer = keeping({"abc"});
  buffer.stop_keeping();
  EXPECT_EQ(buffer.size(), 0U);
}

TEST(ReplayBuffer, FinishesAReplayAfterItStopsKeeping) {
  ReplayBuffer buffer = keeping({"abc", "defg"});
  buffer.rewind();
  EXPECT_EQ(buffer.read(2).view(), "ab");
  buffer.stop_keeping();
  buffer.stop_keeping();
  EXPECT_EQ(read_rest(buffer), "cdefg");
  EXPECT_EQ(buffer.size(), 0U);
}

}  // namespace
}  // namespace proxyd::request
