#include "protocol/http/target.h"

#include <gtest/gtest.h>

#include "protocol/http/date.h"
#include "protocol/http/fields.h"

namespace proxyd::http {
namespace {

std::string normalized(std::string_view text) {
  Arena arena;
  const std::optional<Target> target = normalize_target(text, arena);
  return target ? concat(target->forwarded, ' ', target->path) : "refused";
}

TEST(Target, KeepsItsBytesAndDecodesACopy) {
  EXPECT_EQ(normalized("/a?x=/../%2F"), "/a?x=/../%2F /a");
  EXPECT_EQ(normalized("//a//%2F/%62?"), "/a//%2F/%62? /a/b");
  EXPECT_EQ(normalized("/100%/%2/%252e"), "/100%/%2/%252e /100%/%2/%2e");
  EXPECT_EQ(normalized("/.well-known/.../..a"), "/.well-known/.../..a /.well-known/.../..a");
}

TEST(Target, ResolvesDotSegments) {
  EXPECT_EQ(normalized("/a/./b/../c?q"), "/a/c?q /a/c");
  EXPECT_EQ(normalized("/a/%2e%2E/.%2e/b"), "/b /b");
  EXPECT_EQ(normalized("/a/b/.."), "/a/ /a/");
  EXPECT_EQ(normalized("/.."), "/ /");
  EXPECT_EQ(normalized("/a//../b"), "/a/b /a/b");
}

TEST(Target, RefusesWhatABackendCouldReadDifferently) {
  for (const char* text : {"/admin/..%2fpublic", "/a%2f.", "/a%00", "/a/..\\b", "/a%5c..%5cb", "/a/..\xa0"}) {
    EXPECT_EQ(normalized(text), "refused") << text;
  }
}

TEST(Authority, IsAHostAndAPort) {
  for (const char* text : {"a", "a.b.", "a_b:80", "[::1]", "[::1]:80", "a:", "[fe80::1%25br-lan]"})
    EXPECT_TRUE(is_valid_authority(text)) << text;
  for (const char* text :
       {"", ":80", "a b", "a/b", "u@a", "a,b", "[::1", "[]", "[a.test]:80", "[::1]x", "a:8x"}) {
    EXPECT_FALSE(is_valid_authority(text)) << text;
  }
}

TEST(Fields, AreRecognisedUnderAnySpelling) {
  EXPECT_EQ(identify("CONTENT-length"), FieldId::content_length);
  EXPECT_EQ(identify("X-Forwarded-Ssl"), FieldId::x_forwarded_other);
  for (const char* name : {"X_Forwarded_For", "x.real.ip", "Content_Length", "X-Forwarded_Ssl"}) {
    EXPECT_EQ(identify(name), FieldId::disguised) << name;
  }
  for (const char* name : {"User_Agent", "X-Forward", "Hosts", "x"})
    EXPECT_EQ(identify(name), FieldId::other) << name;
}

TEST(Date, IsAnImfFixdate) {
  EXPECT_EQ(format_date(WallTime(std::chrono::seconds(86400 * 365 + 61))), "Fri, 01 Jan 1971 00:01:01 GMT");
}

}  // namespace
}  // namespace proxyd::http
