// A normalised target is stable and has no dot segment, a route moves it only where it says, and a guard
// judges its other spellings. No path reaches a file that is hidden, is PHP source, or is outside the root
// and the folder of `links_to`. Nor does it find a script that is hidden or outside.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "handlers/files/hidden_names.h"
#include "handlers/files/lookup.h"
#include "handlers/local/redirect.h"
#include "protocol/http/path_variants.h"
#include "request/routing/guards.h"
#include "request/targets.h"
#include "support/input.h"
#include "unit/support/fake_request.h"

namespace proxyd::fuzz {
namespace {

namespace fs = std::filesystem;
using request::Template;
using Use = files::Site::Use;

// A root with links of every kind, none of which leaves the scratch folder around it.
class Site : Pinned {
 public:
  Site() {
    PROXYD_CHECK(mkdtemp(scratch_.data()) != nullptr);
    const fs::path root = root_ = scratch_ + "/r";
    for (const char* name :
         {"f", "d/f", "d/index.html", ".well-known/f", "f.php.js", "k/..1/f", "k/..1/d/f", "../l/f"})
      write(root / name, "public");
    for (const char* name : {".h", "d/.h/f", "d\\f", "../s", "../r2/f", "f.php", "f.php~", "f.PHP.gz",
                             "k/..1/.h", "k/..0/f", "../l/.h", "../l/f.php"})
      write(root / name, "secret");
    for (const char* name : {"f.inc", "d/f.module~"}) write(root / name, "include");
    for (const char* name : {".h.php", "d/.h/f.php", "../r2/f.php", "k/..0/f.php"})
      write(root / name, "secret");
    fs::create_symlink("f.inc", root / "inc");
    fs::create_symlink(".h.php", root / "hid.php");
    fs::create_symlink("d", root / "in");
    fs::create_symlink(root / "f", root / "abs");
    fs::create_symlink("..", root / "up");
    fs::create_symlink("../r2", root / "out");
    fs::create_symlink("d/.h", root / "hid");
    fs::create_symlink("loop", root / "loop");
    fs::create_symlink("f.php", root / "src");
    fs::create_symlink("..1", root / "k/..data");
    fs::create_symlink("..data/f", root / "k/f");
    fs::create_symlink("..data/d", root / "k/d");
    fs::create_symlink("..data/.h", root / "k/h");
    fs::create_symlink("..0/f", root / "k/old");
    fs::create_symlink("../l", root / "l");
    fs::create_symlink("..", root / "../l/up");
    links_to_ = {scratch_ + "/l"};
  }
  ~Site() { fs::remove_all(scratch_); }

  const std::string& root() const { return root_; }
  const std::vector<std::string>& links_to() const { return links_to_; }

 private:
  static void write(const fs::path& file, std::string_view text) {
    fs::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }

  std::string scratch_ = fs::temp_directory_path() / "proxyd-fuzz-XXXXXX";
  std::string root_;
  std::vector<std::string> links_to_;
};

std::string text_in(const files::OpenResult& file) {
  std::array<char, 16> bytes{};
  const ssize_t size = pread(file.fd.get(), bytes.data(), bytes.size(), 0);
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// The server opens a script by its name, so that must lead to the file that was found.
void check_script(const Site& site, const files::LookupResult& found) {
  const fs::path script = fs::canonical(fs::path(site.root()) / found.name);
  struct stat status {};
  PROXYD_CHECK(stat(script.c_str(), &status) == 0 && status.st_ino == found.opened.status.st_ino);
  const std::string name = script.lexically_relative(fs::canonical(site.root()));
  PROXYD_CHECK(name == "f.php" || name == "../l/f.php");
}

// A lookup from the kernel's caches may give up, but it never has another result.
void check_lookups(const Site& site, std::string_view path, Use use) {
  files::Files settings;
  settings.roots = {site.root()};
  settings.links_to = site.links_to();
  settings.index = {"index.html"};
  files::Lookup lookup{.site = std::make_shared<files::Site>(std::move(settings), use),
                       .path = std::string(path)};
  if (use == Use::php_scripts) lookup.tries = {lookup.path};
  const files::LookupResult found = files::look_up(lookup);
  const files::OpenResult& opened = found.opened;
  if (!opened.is_file()) {
    PROXYD_CHECK(opened.error == ENOENT);
  } else if (use == Use::php_scripts) {
    check_script(site, found);
  } else {
    PROXYD_CHECK(text_in(opened) == "public" || (use == Use::alone && text_in(opened) == "include"));
  }
  const files::Root root(site.root(), files::Root::Method::cached, {}, lookup.site->access());
  const auto cached = files::look_up_cached(lookup, [&](const std::string& /*path*/) { return &root; });
  if (!cached || root.folder().error != 0) return;
  PROXYD_CHECK(cached->opened.error == opened.error && cached->opened.status.st_ino == opened.status.st_ino);
}

void check_files(std::string_view path) {
  static const Site site;
  check_lookups(site, path, Use::alone);
  check_lookups(site, path, Use::beside_php);
  if (path.ends_with(".php")) check_lookups(site, path, Use::php_scripts);

  if (!files::is_servable(path) || path.ends_with('/')) return;
  const std::string name(path.substr(1));
  const files::OpenResult by_openat2 =
      files::Root(site.root(), files::Root::Method::openat2, site.links_to()).open(name);
  const files::OpenResult by_walking =
      files::Root(site.root(), files::Root::Method::walk, site.links_to()).open(name);
  PROXYD_CHECK(by_openat2.error == by_walking.error && by_openat2.status.st_ino == by_walking.status.st_ino);
}

std::string_view query_of(std::string_view target) {
  return target.substr(std::min(target.find('?'), target.size()));
}

// As a backend would read it.
std::string decoded_path(std::string_view target) {
  std::string path;
  for (std::string_view rest = take_until(target, '?'); !rest.empty();) {
    const char c = http::take_decoded(rest);
    if (c != '/' || !path.ends_with('/')) path += c;
  }
  return path;
}

void check_normal(const http::Target& target, Arena& arena) {
  const std::optional<http::Target> again = http::normalize_target(target.forwarded, arena);
  PROXYD_CHECK(again && again->forwarded == target.forwarded && again->path == target.path);
  PROXYD_CHECK(target.forwarded.starts_with('/') && target.path == decoded_path(target.forwarded));
  PROXYD_CHECK(!target.forwarded.starts_with("//") && !target.forwarded.starts_with("/\\"));
  PROXYD_CHECK(!has_control(target.forwarded) && !contains(target.forwarded, " "));
  std::string segments = concat(target.path, '/');
  std::ranges::replace(segments, '\\', '/');
  PROXYD_CHECK(!contains(segments, "/./") && !contains(segments, "/../") && !contains(segments, {"\0", 1}));
}

void check_routes(const request::Request& request) {
  const http::Target& target = request.target;
  if (constexpr std::string_view kPrefix = "/d"; target.path.starts_with("/d/")) {
    const std::optional<http::Target> stripped = request::strip_prefix(request, kPrefix);
    const auto past_slashes = [](std::string_view path) {
      return path.substr(std::min(path.find_first_not_of("/\\"), path.size()));
    };
    PROXYD_CHECK(stripped &&
                 past_slashes(stripped->path) == past_slashes(target.path.substr(kPrefix.size())));
    check_normal(*stripped, request.arena());
  }
  static const Template kNewTarget = *Template::parse("/new$uri");
  const std::optional<http::Target> moved = request::replace_target(request, kNewTarget);
  PROXYD_CHECK(moved && moved->path == concat("/new", target.path));
  PROXYD_CHECK(query_of(moved->forwarded) == query_of(target.forwarded));
  check_normal(*moved, request.arena());

  static const Template kSameTarget = *Template::parse("$request_uri");
  const std::string_view location = local::redirect_target(kSameTarget, request);
  PROXYD_CHECK(location.starts_with('/') && !location.starts_with("//") && !location.starts_with("/\\"));
}

void check_readings(const http::Target& target, Arena& arena) {
  http::PathVariants variants(target, arena);
  while (const std::optional<std::string_view> path = variants.next()) {
    PROXYD_CHECK(path->starts_with('/') && path->size() <= http::PathVariants::longest(target) &&
                 !contains(*path, "//"));
    PROXYD_CHECK(!contains(concat(*path, '/'), "/./") && !contains(concat(*path, '/'), "/../"));
  }
}

// A guard on /d refuses a path whose first name is d in either case, and none that has no such letter.
void check_guard(const request::Request& request) {
  std::vector<config::Route> settings(2);
  settings[0].edit<routing::Match>().paths = {{.text = "/d"}};
  settings[0].edit<routing::RouteTraits>().fixed_status = 403;
  const std::vector<routing::RouteEntry> routes(settings.begin(), settings.end());
  const routing::Router router(routes);
  const http::Target& target = request.target;
  const routing::RouteEntry* matched = router.find(request, target.path);
  const bool is_refused =
      matched == routes.data() || routing::Guards(routes, router).find_refusal(request, matched) != nullptr;
  const std::string path = lowercase(concat(target.path, '/'));
  const std::string_view rest =
      std::string_view(path).substr(std::min(path.find_first_not_of("/\\"), path.size()));
  if (rest.starts_with("d/") || rest.starts_with("d;") || rest.starts_with("d\\")) PROXYD_CHECK(is_refused);
  if (!contains(path, "d")) PROXYD_CHECK(!is_refused);
}

}  // namespace

void check_input(std::string_view bytes) {
  // Neither version of HTTP lets these get so far.
  if (!bytes.starts_with('/') || has_control(bytes) || contains(bytes, " ") || contains(bytes, "#")) return;
  static test::FakeWorker worker;
  test::FakeRequest sent(worker, "GET", bytes);
  request::Request& request = sent.request;
  request.begin();
  if (!request.normalize_target()) return;
  PROXYD_CHECK(query_of(request.target.forwarded) == query_of(bytes));
  check_normal(request.target, request.arena());
  check_routes(request);
  check_readings(request.target, request.arena());
  check_guard(request);
  check_files(request.target.path);
}

}  // namespace proxyd::fuzz
