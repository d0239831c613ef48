#include "files/root.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace proxyd::files {
namespace {

namespace fs = std::filesystem;

class RootTest : public testing::TestWithParam<Root::Method> {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(top_.data()), nullptr);
    path_ = top_ + "/site";
    fs::create_directories(path_ + "/sub");
    fs::create_directory(path_ + "-other");
    for (const char* name : {"/sub/page", "/.env", "-other/page"}) std::ofstream(path_ + name) << "text";
  }
  void TearDown() override { fs::remove_all(top_); }

  void link(const std::string& name, const std::string& target) {
    fs::create_symlink(target, path_ + "/" + name);
  }
  Entry open(const std::string& name) { return Root(path_, GetParam()).open(name); }

  std::string top_ = testing::TempDir() + "proxyd-XXXXXX";
  std::string path_;
};

TEST_P(RootTest, FollowsLinksThatStayInside) {
  link("relative", "sub/page");
  link("absolute", path_ + "/sub/page");
  link("sub/up", "..");
  for (const char* name : {"sub/page", "sub//page", "relative", "absolute", "sub/up/sub/page"}) {
    const Entry entry = open(name);
    char first = 0;
    EXPECT_EQ(read(entry.fd.get(), &first, 1), 1) << name;
    EXPECT_EQ(first, 't');
  }
  for (const char* name : {"", "sub", "sub/up"}) EXPECT_TRUE(open(name).is_folder()) << name;
}

TEST_P(RootTest, AllElseIsMissing) {
  link("out", "../site-other");
  link("absolute", path_ + "-other/page");
  link("hidden", ".env");
  link("loop", "loop");
  ASSERT_EQ(mkfifo((path_ + "/fifo").c_str(), 0644), 0);
  for (const char* name : {"out", "out/page", "absolute", "hidden", "loop", "fifo", "sub/page/more", "none"})
    EXPECT_EQ(open(name).error, ENOENT) << name;
}

INSTANTIATE_TEST_SUITE_P(Methods, RootTest, testing::Values(Root::Method::at_once, Root::Method::by_steps));

TEST(Servable, RefusesDotsBackslashesNulsAndLongNames) {
  for (const char* path : {"/", "/a.b/c.", "/.well-known/x"}) EXPECT_TRUE(is_servable(path)) << path;
  for (const char* path : {"/..", "/a/./b", "/.git/x", "/.well-known/.x", "/.well-knownx", "/a\\b"})
    EXPECT_FALSE(is_servable(path)) << path;
  EXPECT_FALSE(is_servable(std::string_view("/a\0b", 4)));
  EXPECT_FALSE(is_servable(std::string(256, 'a')));
}

}  // namespace
}  // namespace proxyd::files
