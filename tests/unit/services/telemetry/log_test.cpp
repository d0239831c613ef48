#include "services/telemetry/log.h"

#include <gtest/gtest.h>

#include <array>

#include "core/base/text.h"
#include "services/telemetry/escape.h"
#include "services/telemetry/line_writer.h"
#include "services/telemetry/output.h"

namespace proxyd::telemetry {
namespace {

using namespace std::chrono_literals;

std::string escaped(std::string_view text, Escape escape, size_t most) {
  std::string out;
  append_escaped(out, text, escape, most);
  return out;
}

TEST(Escape, KeepsTextOnOneLineAndWithinTheLimit) {
  EXPECT_EQ(escaped("a\"\\\n\xff", Escape::quoted, 100), "a\\x22\\x5C\\x0A\\xFF");
  EXPECT_EQ(escaped("\"\xc3\xa9\x1b", Escape::controls, 100), "\"\xc3\xa9\\x1B");
  EXPECT_EQ(escaped("abcdefghijk", Escape::quoted, 8), "abcde...");
  EXPECT_EQ(escaped("ab\n\n\n", Escape::quoted, 8), "ab...");
}

TEST(Escape, FindsEachByteAnywhereInLongText) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string one(1, static_cast<char>(byte));
    for (size_t before = 0; before < 16; ++before) {
      const std::string lead(before, 'a');
      const std::string tail(16, '~');
      ASSERT_EQ(escaped(concat(lead, one, tail), Escape::quoted, 100),
                concat(lead, escaped(one, Escape::quoted, 100), tail));
    }
  }
}

std::string json_text(std::string_view text, size_t most = 100) {
  std::string out;
  append_json_text(out, text, most);
  return out;
}

TEST(Escape, MakesValidJsonOfAnyBytes) {
  EXPECT_EQ(json_text("\"\\\n\x7f"), R"(\"\\\u000A\u007F)");
  EXPECT_EQ(json_text("\xc3\xa9\xf0\x9f\x98\x80"), "\xc3\xa9\xf0\x9f\x98\x80");
  EXPECT_EQ(json_text("\xc2\x9b\xe2\x80\xa8"), R"(\u009B\u2028)");
  EXPECT_EQ(json_text("\xc0\xaf"), R"(\uFFFD\uFFFD)");
  EXPECT_EQ(json_text("\xed\xa0\x80"), R"(\uFFFD\uFFFD\uFFFD)");
  EXPECT_EQ(json_text("\xe2\x82"), R"(\uFFFD\uFFFD)");
  EXPECT_EQ(json_text("ab\n\n\n", 12), R"(ab\u000A...)");
}

TEST(DirectWriter, CountsWhatAFullPipeRefuses) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const os::Fd input(ends[0]);
  const int room = fcntl(ends[1], F_GETPIPE_SZ) / static_cast<int>(kLongestAtomicLine);
  const auto writer = make_direct_writer();
  writer->set_output(os::Fd(ends[1]));
  for (int i = 0; i < room + 3; ++i) writer->write(std::string(kLongestAtomicLine - 1, 'x') + '\n');
  EXPECT_GE(writer->take_dropped(), 3U);
  EXPECT_EQ(writer->take_dropped(), 0U);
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

TEST(BackgroundWriter, SendsEachLineToTheOutputThatWasSetWhenItWasWritten) {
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
