#include "core/base/encoding.h"

#include <gtest/gtest.h>

namespace proxyd {
namespace {

TEST(Encoding, HexHasTwoLowerCaseDigitsForEachByte) {
  std::string text(8, '?');
  write_hex(std::array<uint8_t, 3>{0x00, 0x0f, 0xa9}, text.data());
  EXPECT_EQ(text, "000fa9??");
}

TEST(Encoding, PercentEncodingSparesOnlyWhatIsKept) {
  Arena arena;
  EXPECT_EQ(percent_encode("/a b%\xc3\xa9\n", CharSet::alphanumerics_and("/"), arena), "/a%20b%25%C3%A9%0A");
}

TEST(Encoding, PrintableTextHasNoTerminalCommands) {
  EXPECT_EQ(printable_ascii(" ~\x1b[m\x7f\x9b\n"), " ~?[m???");
}

}  // namespace
}  // namespace proxyd
