#include "protocol/http2/session_memory.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <string>

namespace proxyd::http2 {
namespace {

bool is_resident(char* byte) {
  unsigned char resident = 0;
  EXPECT_EQ(mincore(byte - reinterpret_cast<uintptr_t>(byte) % getpagesize(), 1, &resident), 0);
  return (resident & 1) != 0;
}

TEST(SessionMemory, HibernationGivesBackThePagesAndKeepsTheirContents) {
  if (getpagesize() != 4096) GTEST_SKIP() << "hibernation needs pages of 4 KiB";
  std::string expected(20'000, '\0');
  expected.replace(0, 5, "first").replace(8189, 6, "middle").replace(19'996, 4, "last");
  SessionMemory memory;
  auto* table = static_cast<char*>(memory.allocate_zeroed(1, expected.size()));
  memory.seal();
  auto* later = static_cast<char*>(memory.allocate(1));
  *later = 'x';
  for (int round = 0; round < 2; ++round) {
    expected[10'000] = static_cast<char>(1 - round);
    expected.copy(table, expected.size());
    memory.hibernate();
    memory.hibernate();
    EXPECT_FALSE(is_resident(table + 10'000));
    memory.wake();
    EXPECT_TRUE(std::string_view(table, expected.size()) == expected);
  }
  EXPECT_EQ(*later, 'x');
  memory.release(later);
  memory.release(table);
}

TEST(SessionMemory, AnAllocationKeepsItsContentsAsItOutgrowsThePages) {
  SessionMemory memory;
  void* text = std::memcpy(memory.allocate(5), "text", 5);
  text = memory.resize(text, 100'000);
  EXPECT_STREQ(static_cast<char*>(text), "text");
  memory.release(text);
}

}  // namespace
}  // namespace proxyd::http2
