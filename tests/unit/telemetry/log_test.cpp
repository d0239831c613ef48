#include "telemetry/log.h"

#include <gtest/gtest.h>

#include <array>

#include "telemetry/escape.h"
#include "telemetry/line_writer.h"

namespace proxyd::telemetry {
namespace {

using namespace std::chrono_literals;

std::string escaped(std::string_view text, Escape escape, size_t most) {
  std::string out;
  append_escaped(out, text, escape, most);
  return out;
}

TEST(Escape, KeepsTextOnItsLineAndWithinItsRoom) {
  EXPECT_EQ(escaped("a\"\\\n\xff", Escape::quoted, 100), "a\\x22\\x5C\\x0A\\xFF");
  EXPECT_EQ(escaped("\"\xc3\xa9\x1b", Escape::controls, 100), "\"\xc3\xa9\\x1B");
  EXPECT_EQ(escaped("abcdefghijk", Escape::quoted, 8), "abcde...");
  EXPECT_EQ(escaped("ab\n\n\n", Escape::quoted, 8), "ab...");
}

TEST(Throttle, AllowsABurstAndThenOneASecond) {
  Throttle throttle;
  const auto admitted_at = [&](Instant now) {
    int count = 0;
    for (int i = 0; i < 100; ++i) count += throttle.admits(Level::error, now) ? 1 : 0;
    return count;
  };
  EXPECT_EQ(admitted_at(Instant(1h)), 10);
  EXPECT_EQ(admitted_at(Instant(1h + 1s)), 1);
}

TEST(BackgroundWriter, SendsEachLineToTheOutputOfItsTime) {
  std::array<std::array<int, 2>, 2> pipes{};
  auto writer = make_background_writer(1h);
  for (auto& ends : pipes) {
    ASSERT_EQ(pipe(ends.data()), 0);
    writer->set_output(os::Fd(ends[1]));
    writer->write(&ends == pipes.data() ? "one\n" : "two\n");
  }
  writer.reset();
  for (auto& ends : pipes) {
    const os::Fd input(ends[0]);
    std::array<char, 16> text{};
    EXPECT_EQ(read(input.get(), text.data(), text.size()), 4);
    EXPECT_STREQ(text.data(), &ends == pipes.data() ? "one\n" : "two\n");
  }
}

}  // namespace
}  // namespace proxyd::telemetry
