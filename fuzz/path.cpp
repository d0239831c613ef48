// A normalised target is stable and has no dot segment, a route moves it only where it says, and no path
// reaches a file that is hidden or outside the root.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "files/search.h"
#include "routing/rewrite.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

namespace fs = std::filesystem;

// A root with links of every kind, none of which leaves the scratch folder around it.
class Site : Pinned {
 public:
  Site() {
    PROXYD_CHECK(mkdtemp(scratch_.data()) != nullptr);
    const fs::path root = root_ = scratch_ + "/r";
    for (const char* name : {"f", "d/f", "d/index.html", ".well-known/f"}) write(root / name, "public");
    for (const char* name : {".h", "d/.h/f", "d\\f", "../s", "../r2/f"}) write(root / name, "secret");
    fs::create_symlink("d", root / "in");
    fs::create_symlink(root / "f", root / "abs");
    fs::create_symlink("..", root / "up");
    fs::create_symlink("../r2", root / "out");
    fs::create_symlink("d/.h", root / "hid");
    fs::create_symlink("loop", root / "loop");
  }
  ~Site() { fs::remove_all(scratch_); }

  const std::string& root() const { return root_; }

 private:
  static void write(const fs::path& file, std::string_view text) {
    fs::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }

  std::string scratch_ = fs::temp_directory_path() / "proxyd-fuzz-XXXXXX";
  std::string root_;
};

void check_files(std::string_view path) {
  static const Site site;
  const files::Finding finding = files::find(
      {.roots = {site.root()}, .index = {"index.html"}, .path = std::string(path), .largest_to_read = kKiB});
  PROXYD_CHECK(finding.entry.is_file() ? finding.content == "public" : finding.entry.error == ENOENT);

  if (!files::is_servable(path) || path.ends_with('/')) return;
  const std::string name(path.substr(1));
  const files::Entry at_once = files::Root(site.root(), files::Root::Method::at_once).open(name);
  const files::Entry by_steps = files::Root(site.root(), files::Root::Method::by_steps).open(name);
  PROXYD_CHECK(at_once.error == by_steps.error && at_once.status.st_ino == by_steps.status.st_ino);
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
  PROXYD_CHECK(!has_control(target.forwarded) && !contains(target.forwarded, " "));
  std::string segments = concat(target.path, '/');
  std::ranges::replace(segments, '\\', '/');
  PROXYD_CHECK(!contains(segments, "/./") && !contains(segments, "/../") && !contains(segments, {"\0", 1}));
}

void check_routes(const http::Target& target, Arena& arena) {
  http::RequestHead request(arena);
  request.target = target.forwarded;
  const routing::Facts facts{.request = request, .path = target.path};
  config::Route route;
  if (target.path.starts_with("/d/")) {
    route.path = "/d";
    route.strip_prefix = true;
    const std::optional<http::Target> stripped = routing::rewrite_target(route, facts);
    PROXYD_CHECK(stripped && stripped->path == target.path.substr(route.path.size()));
    check_normal(*stripped, arena);
  }
  route.rewrite = *config::Template::parse("/new$uri");
  const std::optional<http::Target> moved = routing::rewrite_target(route, facts);
  PROXYD_CHECK(moved && moved->path == concat("/new", target.path));
  PROXYD_CHECK(query_of(moved->forwarded) == query_of(target.forwarded));
  check_normal(*moved, arena);

  const std::string_view location = routing::redirect_target(*config::Template::parse("$request_uri"), facts);
  PROXYD_CHECK(location.starts_with('/') && !location.starts_with("//") && !location.starts_with("/\\"));
}

}  // namespace

void check_input(std::string_view bytes) {
  // Neither version of HTTP lets these get so far.
  if (!bytes.starts_with('/') || has_control(bytes) || contains(bytes, " ") || contains(bytes, "#")) return;
  Arena arena;
  const std::optional<http::Target> target = http::normalize_target(bytes, arena);
  if (!target) return;
  PROXYD_CHECK(query_of(target->forwarded) == query_of(bytes));
  check_normal(*target, arena);
  check_routes(*target, arena);
  check_files(target->path);
}

}  // namespace proxyd::fuzz
