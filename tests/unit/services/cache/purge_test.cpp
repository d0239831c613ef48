#include "services/cache/purge.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::cache {
namespace {

using Kind = Purge::Kind;

constexpr limits::SipKey kPurgeSeed{1, 2};

std::string parsed(Kind kind, std::string_view text) {
  const Result<Purge> purge = Purge::parse(kind, text);
  return purge ? concat(purge->host, ' ', purge->text) : "refused";
}

bool names(Kind kind, std::string_view text, const Url& url, std::string_view tags = {}) {
  return PurgeMatcher(url, tags, kPurgeSeed).matches(PurgeRecord::of(*Purge::parse(kind, text), kPurgeSeed));
}

TEST(Purge, AUrlLosesItsSchemePortCaseAndSpelling) {
  for (const char* text : {"https://example.com/a/b?q=1", "HTTP://EXAMPLE.com:8080/a/b?q=1#part",
                           " example.com/a/b?q=1 ", "example.com/a/c/../%62?q=%31"})
    EXPECT_EQ(parsed(Kind::url, text), "example.com /a/b?q=1") << text;
  EXPECT_EQ(parsed(Kind::url, "example.com"), "example.com /");
  EXPECT_EQ(parsed(Kind::url, "example.com?q"), "example.com /?q");
  EXPECT_EQ(parsed(Kind::prefix, "/news/"), " /news/");
}

TEST(Purge, RefusesWhatNamesNothing) {
  for (const char* text : {"", " ", "https://", "ftp://example.com/", "//example.com/", "*.example.com/",
                           "a b/", "example.com/%00", "#part"})
    EXPECT_EQ(parsed(Kind::url, text), "refused") << text;
  for (const char* text : {"", "a b", "a,b"}) EXPECT_EQ(parsed(Kind::tag, text), "refused") << text;
  EXPECT_EQ(parsed(Kind::tag, " Article-17 "), " Article-17");
}

TEST(Purge, AUrlNamesOnlyItself) {
  EXPECT_TRUE(names(Kind::url, "a.test/x?q", {"a.test", "/x?q"}));
  EXPECT_TRUE(names(Kind::url, "/x?q", {"b.test", "/x?q"}));
  for (const Url& other :
       {Url{"b.test", "/x?q"}, Url{"a.test", "/x"}, Url{"a.test", "/x?qq"}, Url{"a.test", "/X?q"}})
    EXPECT_FALSE(names(Kind::url, "a.test/x?q", other)) << other.host << other.target;
}

TEST(Purge, APrefixNamesWhatStartsWithIt) {
  for (const char* target : {"/news/", "/news/1", "/news/?page=2"})
    EXPECT_TRUE(names(Kind::prefix, "a.test/news/", {"a.test", target})) << target;
  for (const char* target : {"/news", "/newsletter", "/old/news/"})
    EXPECT_FALSE(names(Kind::prefix, "a.test/news/", {"a.test", target})) << target;
  EXPECT_FALSE(names(Kind::prefix, "a.test/news/", {"b.test", "/news/1"}));
}

TEST(Purge, AKeyWithoutTheHostOrTheQueryIsNamedByAny) {
  const std::array hashes = Url{"a.test", "/x?q"}.stored_hashes(kPurgeSeed);
  for (const Url& stored : {Url{Url::kAnyHost, "/x?q"}, Url{"a.test", "/x?*"}, Url{Url::kAnyHost, "/x?*"}}) {
    EXPECT_TRUE(names(Kind::url, "a.test/x?q", stored));
    EXPECT_TRUE(names(Kind::prefix, "a.test/x?", stored));
    EXPECT_FALSE(names(Kind::url, "a.test/y?q", stored));
    EXPECT_EQ(std::ranges::count(hashes, stored.hash(kPurgeSeed)), 1);
  }
}

TEST(Purge, ATagMustMatchWhole) {
  for (const char* tag : {"a", "bb", "c"})
    EXPECT_TRUE(names(Kind::tag, tag, {"a.test", "/"}, "a bb,\tc, ")) << tag;
  for (const char* tag : {"A", "b", "/"})
    EXPECT_FALSE(names(Kind::tag, tag, {"a.test", "/"}, "a bb,c")) << tag;
  EXPECT_TRUE(names(Kind::all, "", {"a.test", "/"}));
}

}  // namespace
}  // namespace proxyd::cache
