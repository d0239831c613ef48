#include "protocol/http/conditions.h"

#include <gtest/gtest.h>

#include "protocol/http/accept_encoding.h"
#include "protocol/http/date.h"
#include "protocol/http/ranges.h"

namespace proxyd::http {
namespace {

using Ranges = std::vector<ByteRange>;

constexpr std::chrono::sys_seconds kThen{std::chrono::seconds(784111777)};
constexpr std::string_view kThenText = "Sun, 06 Nov 1994 08:49:37 GMT";
constexpr std::string_view kEarlierText = "Sun, 06 Nov 1994 08:49:36 GMT";

Precondition check(std::initializer_list<Field> given) {
  Arena arena;
  Fields fields(arena);
  for (const Field& field : given) fields.add(field);
  return check_preconditions(fields, {"\"a,b\"", kThen});
}

TEST(Date, ReadsAllThreeFormsAndNothingElse) {
  Arena arena;
  EXPECT_EQ(format_date(kThen, arena), kThenText);
  EXPECT_TRUE(parse_date(kThenText) == kThen);
  EXPECT_TRUE(parse_date("Sunday, 06-Nov-94 08:49:37 GMT") == kThen);
  EXPECT_TRUE(parse_date("Sun Nov  6 08:49:37 1994") == kThen);
  for (const char* bad : {"", "today", "Sun, 06 Nov 1994 08:49:37 GMT; x", "Sun, 46 Nov 1994 08:49:37 GMT"})
    EXPECT_FALSE(parse_date(bad)) << bad;
}

TEST(Conditions, TagsOutrankDatesAndFailureOutranksBoth) {
  EXPECT_EQ(check({{"If-None-Match", "\"x\", W/\"a,b\""}}), Precondition::not_modified);
  EXPECT_EQ(check({{"If-Match", "W/\"a,b\""}}), Precondition::failed);
  EXPECT_EQ(check({{"If-None-Match", "\"x\""}, {"If-Modified-Since", kThenText}}), Precondition::passed);
  EXPECT_EQ(check({{"If-Match", "*"}, {"If-Unmodified-Since", kEarlierText}}), Precondition::passed);
  EXPECT_EQ(check({{"If-None-Match", "*"}, {"If-Unmodified-Since", kEarlierText}}), Precondition::failed);
  EXPECT_EQ(check({{"If-Modified-Since", kEarlierText}}), Precondition::passed);
}

TEST(Ranges, AreCutToTheSize) {
  EXPECT_EQ(parse_ranges("bytes=0-0, -2, 20-", 10), (Ranges{{0, 1}, {8, 2}}));
  EXPECT_EQ(parse_ranges("bytes=4-99999999999999999999999", 10), (Ranges{{4, 6}}));
  EXPECT_EQ(parse_ranges("bytes=-11", 10), (Ranges{{0, 10}}));
  EXPECT_EQ(parse_ranges("bytes=10-,-0", 10), Ranges{});
}

TEST(Ranges, AreIgnoredIfMalformedOrExcessive) {
  for (const char* field :
       {"", "bytes=", "bytes=-", "bytes=5", "bytes=3-2", "bytes=a-", "lines=0-1", "bytes=0-,0-"})
    EXPECT_FALSE(parse_ranges(field, 10)) << field;
  std::string many = "bytes=0-0";
  for (size_t i = 0; i < kMostRanges; ++i) many += ",0-0";
  EXPECT_FALSE(parse_ranges(many, 1000));
}

TEST(AcceptEncoding, WeighsNamedCodingsAndTheRest) {
  Arena arena;
  Fields fields(arena);
  fields.add("Accept-Encoding", "GZIP ; q=0.5, br;q=0");
  fields.add("Accept-Encoding", "*;q=0.25");
  const AcceptEncoding accepted(fields);
  EXPECT_EQ(accepted.weight(Coding::gzip), 500);
  EXPECT_EQ(accepted.weight(Coding::br), 0);
  EXPECT_EQ(accepted.weight(Coding::zstd), 250);
}

}  // namespace
}  // namespace proxyd::http
