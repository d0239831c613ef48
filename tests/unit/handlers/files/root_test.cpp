#include "handlers/files/root.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "handlers/files/hidden_names.h"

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
  void write(const std::string& name) {
    const fs::path file = path_ + "/" + name;
    fs::create_directories(file.parent_path());
    std::ofstream(file) << "text";
  }
  void switch_link(const std::string& name, const std::string& target) {
    link(name + "_tmp", target);
    fs::rename(path_ + "/" + name + "_tmp", path_ + "/" + name);
  }
  OpenResult open(const std::string& name) { return Root(path_, GetParam(), links_to_).open(name); }

  std::string top_ = testing::TempDir() + "proxyd-XXXXXX";
  std::string path_;
  std::vector<std::string> links_to_;
};

TEST_P(RootTest, FollowsLinksThatStayInside) {
  link("relative", "sub/page");
  link("absolute", path_ + "/sub/page");
  link("sub/up", "..");
  for (const char* name : {"sub/page", "sub//page", "relative", "absolute", "sub/up/sub/page"}) {
    const OpenResult opened = open(name);
    char first = 0;
    EXPECT_EQ(read(opened.fd.get(), &first, 1), 1) << name;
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

TEST_P(RootTest, FollowsLinksIntoAVolumesDataAndNoOtherDotFolder) {
  for (const char* name : {"..1/a", "..1/deep/b", "..1/.env", "..0/a", "..file", ".git/config"}) write(name);
  link("..data", "..1");
  for (const std::string name : {"a", "deep"}) link(name, "..data/" + name);
  for (const char* name : {"a", "deep/b"}) EXPECT_TRUE(open(name).is_file()) << name;
  for (const char* target : {"..data/.env", "..0/a", "..file", ".git/config", ".git"}) {
    switch_link("other", target);
    EXPECT_EQ(open("other").reason, NotFoundReason::link_to_hidden_name) << target;
  }
  link("sub/..data", "../.git");
  link("sub/config", "..data/config");
  EXPECT_EQ(open("sub/config").error, ENOENT);
}

TEST_P(RootTest, FollowsLinksIntoTheNamedFoldersAlone) {
  write("../site-other/.env");
  write("../site-other2/page");
  link("../alias", "site-other");
  links_to_ = {top_ + "/absent", top_ + "/alias"};
  link("out", "../site-other");
  link("out/back", path_ + "/sub");
  link("out/hidden", ".env");
  link("out/further", "../site-other2");
  link("up", "..");
  for (const char* name : {"out/page", "out/back/page"}) EXPECT_TRUE(open(name).is_file()) << name;
  EXPECT_TRUE(open("out").is_folder());
  EXPECT_EQ(open("out/hidden").reason, NotFoundReason::link_to_hidden_name);
  for (const char* name : {"out/further/page", "up/site-other/page", "up/site/sub/page"}) {
    EXPECT_EQ(open(name).error, ENOENT) << name;
    EXPECT_EQ(open(name).reason, NotFoundReason::link_outside_root) << name;
  }
}

TEST_P(RootTest, FollowsFortyLinksInAPath) {
  link("self", ".");
  std::string path = "sub/page";
  for (int i = 0; i < 40; ++i) path.insert(0, "self/");
  EXPECT_TRUE(open(path).is_file());
  EXPECT_EQ(open("self/" + path).error, ENOENT);
}

TEST_P(RootTest, AFolderSwappedForALinkLetsNothingOut) {
  write("../common/x/page");
  links_to_ = {top_ + "/common"};
  link("out", "../common");
  link("out/y", "../site-other");
  struct stat secret {};
  ASSERT_EQ(stat((path_ + "-other/page").c_str(), &secret), 0);
  const std::string folder = top_ + "/common/x";
  const std::string other = top_ + "/common/y";
  const std::jthread swapper([&](const std::stop_token& stop) {
    while (!stop.stop_requested())
      renameat2(AT_FDCWD, folder.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE);
  });
  for (int i = 0; i < 500; ++i) ASSERT_NE(open("out/x/page").status.st_ino, secret.st_ino);
}

INSTANTIATE_TEST_SUITE_P(Methods, RootTest, testing::Values(Root::Method::openat2, Root::Method::walk));

using CachedRootTest = RootTest;

TEST_F(CachedRootTest, OpensAPlainNameAndLeavesEveryLinkToAnotherMethod) {
  link("inside", "sub/page");
  link("out", "../site-other");
  const Root root(path_, Root::Method::cached);
  if (root.folder().error == EWOULDBLOCK) GTEST_SKIP() << "this kernel has no RESOLVE_CACHED";
  EXPECT_TRUE(root.open("sub/page").is_file());
  EXPECT_EQ(root.probe("sub/page"), 0);
  for (const char* name : {"inside", "out/page", "../site-other/page"})
    EXPECT_EQ(root.open(name).error, EWOULDBLOCK) << name;
}

TEST(Servable, RefusesDotsBackslashesNulsAndLongNames) {
  for (const char* path : {"/", "/a.b/c.", "/.well-known/x"}) EXPECT_TRUE(is_servable(path)) << path;
  for (const char* path : {"/..", "/a/./b", "/.git/x", "/.well-known/.x", "/.well-knownx", "/a\\b"})
    EXPECT_FALSE(is_servable(path)) << path;
  EXPECT_FALSE(is_servable(std::string_view("/a\0b", 4)));
  EXPECT_FALSE(is_servable(std::string(256, 'a')));
}

TEST(PhpSource, IsKnownByItsLastMeaningfulExtension) {
  for (const char* name : {"a.php",        "d/A.PhP",   "a.php5",   "a.php74",           "a.phtml",
                           "a.pht",        "a.phar",    "a.phps",   "a.js.php",          "a.php~",
                           "a.php.",       "a.php ",    "#a.php#",  "a.php_old",         "a.php.bak",
                           "a.php.save.1", "a.php.~1~", "a.php.gz", "a.php.orig.tar.gz", "a.php.2026-01-01"})
    EXPECT_TRUE(is_php_source(name, {})) << name;
  for (const char* name : {"", "php", "a.php/b", "jquery.php.js", "jquery.php.js.gz", "manual.php.html",
                           "php-8.3.tar.gz", "a.phpx", "a.photo", "a.bak", "a.1"})
    EXPECT_FALSE(is_php_source(name, {})) << name;
  const std::vector<std::string> configured_extensions{"phar", "own", "gz"};
  for (const char* name : {"a.PHAR", "a.phar.gz", "a.php.own"})
    EXPECT_FALSE(is_php_source(name, configured_extensions)) << name;
  for (const char* name : {"a.php", "a.php.gz"})
    EXPECT_TRUE(is_php_source(name, configured_extensions)) << name;
}

}  // namespace
}  // namespace proxyd::files
