#include "config/address_list.h"

#include "core/base/text.h"
#include "core/os/process.h"
#include "support.h"

namespace proxyd::config {
namespace {

bool lists(const os::AddressSet& set, std::string_view address) {
  return set.contains(os::IpAddress::parse(address).value());
}

TEST(AddressFile, IsReadAsPeopleSaveIt) {
  for (const std::string& bytes :
       {std::string("# edge\n\n  192.0.2.0/24\t# first\n; more\n2001:DB8::/32 ; second"),
        std::string("\xEF\xBB\xBF"
                    "192.0.2.0/24\r\n2001:db8::/32\r\n"),
        std::string("192.0.2.0/24\r2001:db8::/32\r"),
        utf16(u"\uFEFF192.0.2.0/24\r\n2001:db8::/32\r\n", false),
        utf16(u"\uFEFF192.0.2.0/24\n2001:db8::/32", true)}) {
    const Result<os::AddressSet> set = parse_address_file(bytes);
    ASSERT_TRUE(set) << set.error().message;
    EXPECT_TRUE(lists(*set, "192.0.2.9") && lists(*set, "2001:db8::1") && !lists(*set, "192.0.3.0"));
  }
  EXPECT_TRUE(parse_address_file("# nothing yet\n")->empty());
}

TEST(AddressFile, RefusesALineThatCouldBeMisread) {
  for (const char* line : {"10.0.0.0 255.0.0.0", "10.0.0.1,10.0.0.9", "10.0.0.1;10.0.0.2", "deny 10.0.0.1;"})
    EXPECT_PRED2(holds, message_of(parse_address_file(line)), "write one on each line");
}

TEST(AddressFile, AMistakeNamesTheFileAndItsLine) {
  const ScratchFolder folder;
  const std::string path = folder.write("10.0.0.1\r\n\r\n10.0.0.300\r\n");
  const auto refusal_of = [](const std::string& item) {
    return refusal(concat(kSmallest, "clients: {trusted_proxies: [", item, "]}"));
  };
  EXPECT_PRED2(holds, refusal_of(concat("'file:", path, "'")),
               path + ":3: \"10.0.0.300\" is not an IP address");
  EXPECT_PRED2(holds, refusal_of("'file:absent.txt'"), "cannot read /etc/site/absent.txt");
  EXPECT_PRED2(holds, refusal_of("'file:'"), "has no path");
  EXPECT_PRED2(holds, refusal_of("file: a.txt"), "with no space");
  EXPECT_PRED2(holds, refusal_of("a.txt"), "write file:PATH");
}

TEST(AddressFile, AListJoinsItsFilesAndItsOwnEntries) {
  const ScratchFolder one;
  const ScratchFolder other;
  const os::AddressSet set =
      accepted(concat(kSmallest, "clients: {trusted_proxies: ['file:", one.write("10.0.0.1"),
                      "', 10.0.0.2, 'file:", other.write("10.0.0.3"), "']}"))
          .clients.trusted_proxies;
  EXPECT_TRUE(lists(set, "10.0.0.1") && lists(set, "10.0.0.2") && lists(set, "10.0.0.3"));
  EXPECT_FALSE(lists(set, "10.0.0.4"));
}

// A copy for each route would take gigabytes, and comparing each range with each other would take hours.
TEST(AddressFile, ManyRoutesShareOneLargeFile) {
  std::string ranges;
  for (unsigned number = 0; number < 100'000; ++number)
    ranges += concat(11 + number % 100, '.', number / 100 % 250, '.', number / 25'000, ".0/25\n");
  const ScratchFolder folder;
  const std::string file = concat("'file:", folder.write(ranges), "'");
  std::string text = "listeners: 80\nroutes:\n";
  for (unsigned route = 0; route < 500; ++route) {
    text += concat("- {respond: 200, client: [", file, ", '::", route + 1, "'], allow: [private, ", file,
                   "], deny: ", file, "}\n");
  }
  const uint64_t before = os::own_resident_bytes().value();
  const Config config = accepted(text);
  EXPECT_LT(os::own_resident_bytes().value(), before + 512 * kMiB);
  EXPECT_EQ(config.routes.size(), 500);
}

}  // namespace
}  // namespace proxyd::config
