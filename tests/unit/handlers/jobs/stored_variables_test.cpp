#include <gtest/gtest.h>

#include "handlers/jobs/content.h"
#include "handlers/jobs/record.h"

namespace proxyd::jobs {
namespace {

std::string stored_request_with(std::string_view name, std::string_view value) {
  return RecordWriter().text("POST").text("/").text("a").text(name).text(value).finish();
}

TEST(StoredVariables, StayApartFromHeaders) {
  Arena arena;
  http::Fields variables(arena);
  variables.add("PATH_INFO", "/a\nb");
  variables.add("EMPTY", "");
  http::RequestHead head(arena);
  head.method = "POST";
  head.target = "/a%0Ab";
  head.fields.add("PATH_INFO", "a header");
  head.cgi_variables = &variables;
  const std::string packed = pack(head);

  http::RequestHead stored(arena);
  ASSERT_TRUE(unpack(packed, stored) && stored.cgi_variables != nullptr);
  EXPECT_EQ(stored.cgi_variables->size(), 2U);
  EXPECT_EQ(stored.cgi_variables->joined("PATH_INFO"), "/a\nb");
  EXPECT_EQ(stored.fields.size(), 1U);
  EXPECT_EQ(stored.fields.joined("PATH_INFO"), "a header");
}

TEST(StoredVariables, AreAbsentFromAJobForHttp) {
  Arena arena;
  http::RequestHead stored(arena);
  ASSERT_TRUE(unpack(stored_request_with("Accept", "*/*"), stored));
  EXPECT_EQ(stored.cgi_variables, nullptr);
}

TEST(StoredVariables, CannotHaveABadNameOrSetTheLength) {
  Arena arena;
  for (const char* name : {":", "::A", ":A=B", ":A B", ":CONTENT_LENGTH"}) {
    http::RequestHead stored(arena);
    EXPECT_FALSE(unpack(stored_request_with(name, "1"), stored)) << name;
  }
}

TEST(StoredVariables, AreRefusedInAResponse) {
  Arena arena;
  http::ResponseHead stored(arena);
  EXPECT_FALSE(unpack(RecordWriter().number(200).text("OK").text(":A").text("1").finish(), stored));
}

}  // namespace
}  // namespace proxyd::jobs
