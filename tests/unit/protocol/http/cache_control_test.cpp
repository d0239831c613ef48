#include "protocol/http/cache_control.h"

#include <gtest/gtest.h>

#include "protocol/http/conditions.h"
#include "protocol/http/date.h"

namespace proxyd::http {
namespace {

// The directives that are set, in a fixed order.
std::string spelt(const std::optional<CacheControl>& control) {
  if (!control) return "ignored";
  std::string text;
  for (const auto& [name, time] : {std::pair("max-age=", control->max_age),
                                   {"s-maxage=", control->s_maxage},
                                   {"swr=", control->stale_while_revalidate},
                                   {"sie=", control->stale_if_error}}) {
    if (time) text += concat(name, time->count(), ' ');
  }
  for (const auto& [name, is_set] : {std::pair("public ", control->is_public),
                                     {"private ", control->is_private},
                                     {"no-cache ", control->no_cache},
                                     {"no-store ", control->no_store},
                                     {"must-revalidate ", control->must_revalidate},
                                     {"proxy-revalidate ", control->proxy_revalidate},
                                     {"must-understand ", control->must_understand},
                                     {"only-if-cached ", control->only_if_cached}}) {
    if (is_set) text += name;
  }
  for (std::string_view names = control->unshared_fields; !names.empty();)
    text += concat('[', take_member(names), ']');
  return std::string(trim(text));
}

using Spellings = std::initializer_list<std::pair<std::string_view, std::string_view>>;

TEST(CacheControl, ReadsEachDirective) {
  Arena arena;
  const std::string_view flags =
      "public private no-cache no-store must-revalidate proxy-revalidate must-understand only-if-cached";
  for (std::string_view rest = flags; !rest.empty();) {
    const std::string_view flag = take_until(rest, ' ');
    EXPECT_EQ(spelt(CacheControl::parse(uppercase(flag), arena)), flag);
  }
  EXPECT_EQ(
      spelt(CacheControl::parse("stale-if-error=4, stale-while-revalidate=3,s-maxage=2, Max-Age=1", arena)),
      "max-age=1 s-maxage=2 swr=3 sie=4");
}

TEST(CacheControl, ReadsWhatIsUnclearSoAsToReuseLeast) {
  Arena arena;
  for (const auto& [field, meaning] : Spellings{{"", ""},
                                                {"max-age=\"5\"", "max-age=5"},
                                                {"max-age=005", "max-age=5"},
                                                {"max-age=9, max-age=5, max-age=7", "max-age=5"},
                                                {"max-age=-5", "max-age=0"},
                                                {"max-age=5.5", "max-age=0"},
                                                {"max-age", "max-age=0"},
                                                {"max-age = 5", "max-age=0"},
                                                {"max-age=99999999999999999999999", "max-age=2147483648"},
                                                {"max-age=5; private", "max-age=5 private"},
                                                {"max-age=5 no-store", "max-age=5 no-store"},
                                                {"x=\"public, max-age=5\", no-cache", "no-cache"},
                                                {"x=\"\\\", public\"", ""},
                                                {"x=\"open, no-store", "no-store"},
                                                {"not-public, publicly", ""},
                                                {"private=\"\"", "private"},
                                                {"private=\"open", "private"},
                                                {"private=\"A, B\", no-cache=C", "[A][B][C]"}})
    EXPECT_EQ(spelt(CacheControl::parse(field, arena)), meaning) << field;
}

TEST(CacheControl, TooManyNamesMakeTheWholeResponsePrivate) {
  Arena arena;
  std::string field;
  for (int count = 0; count < 1000; ++count) field += "private=name,";
  EXPECT_TRUE(CacheControl::parse(field, arena).is_private);
}

TEST(CacheControl, ATargetedFieldIsIgnoredUnlessItIsWellFormed) {
  Arena arena;
  for (const auto& [field, meaning] : Spellings{{"max-age=5, must-revalidate", "max-age=5 must-revalidate"},
                                                {"max-age=5, max-age=9", "max-age=9"},
                                                {"max-age=5;a=1;b, other=(1 2), s=\"a,b\"", "max-age=5"},
                                                {"no-store=?1, public=?0", "no-store"},
                                                {"No-Store", "no-store"},
                                                {"no-cache=\"Set-Cookie\"", "[Set-Cookie]"},
                                                {"unknown", ""}})
    EXPECT_EQ(spelt(CacheControl::parse_targeted(field, arena)), meaning) << field;
  for (const char* field :
       {"", " ", "max-age", "max-age=", "max-age=\"5\"", "max-age=-5", "max-age=5.0", "max-age =5",
        "max-age=5,", "max-age=5 public", "5", "a=\"open", "a=(open", "a;", "public, &"})
    EXPECT_EQ(spelt(CacheControl::parse_targeted(field, arena)), "ignored") << field;
}

TEST(Age, IsTheFirstMemberIfThatIsAWholeNumber) {
  EXPECT_EQ(parse_age("17").count(), 17);
  EXPECT_EQ(parse_age("17, 99").count(), 17);
  EXPECT_EQ(parse_age("99999999999999999999999").count(), kLongestDelta.count());
  for (const char* field : {"", "-1", "+1", "1.5", "1;a", "old, 5"})
    EXPECT_EQ(parse_age(field).count(), 0) << field;
}

TEST(Date, IgnoresCaseButNoOtherLiberty) {
  EXPECT_TRUE(parse_date("sUN, 06 nOV 1994 08:49:37 gmt") ==
              parse_date("Sun, 06 Nov 1994 08:49:37 GMT").value());
  for (const char* bad :
       {"0", "Sun, 6 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 94 08:49:37 GMT", "Sun, 06 Nov 1994 8:49:37 GMT",
        "Sun,  06 Nov 1994 08:49:37 GMT", "Sun 06 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:37 UTC",
        "Sun, 06-Nov-1994 08:49:37 GMT", "Sun, 06 Nov 1994 08.49.37 GMT", "Sun Nov 6 08:49:37 1994"})
    EXPECT_FALSE(parse_date(bad)) << bad;
}

struct OneField {
  OneField(std::string_view name, std::string_view value) { fields.add(name, value); }

  Arena arena;
  Fields fields{arena};
};

TEST(Conditions, AWeakTagServesOnlyForIfNoneMatch) {
  const Validators weak{"W/\"a\"", {}};
  for (const char* tag : {"\"a\"", "W/\"a\""}) {
    EXPECT_EQ(check_preconditions(OneField("If-None-Match", tag).fields, weak), Precondition::not_modified);
    EXPECT_EQ(check_preconditions(OneField("If-Match", tag).fields, weak), Precondition::failed);
    EXPECT_FALSE(range_applies(OneField("If-Range", tag).fields, weak));
  }
  EXPECT_TRUE(range_applies(OneField("If-Range", "\"a\"").fields, {"\"a\"", {}}));
}

TEST(Conditions, AMissingValidatorMatchesNothing) {
  constexpr std::string_view kDate = "Sun, 06 Nov 1994 08:49:37 GMT";
  for (const char* tag : {"", "\"\"", "W/\"\""})
    EXPECT_EQ(check_preconditions(OneField("If-None-Match", tag).fields, {}), Precondition::passed) << tag;
  EXPECT_EQ(check_preconditions(OneField("If-None-Match", "*").fields, {}), Precondition::not_modified);
  EXPECT_EQ(check_preconditions(OneField("If-Modified-Since", kDate).fields, {}), Precondition::passed);
  EXPECT_EQ(check_preconditions(OneField("If-Unmodified-Since", kDate).fields, {}), Precondition::passed);
  for (const std::string_view version : {kDate, std::string_view(), std::string_view("junk")})
    EXPECT_FALSE(range_applies(OneField("If-Range", version).fields, {})) << version;
}

}  // namespace
}  // namespace proxyd::http
