#include "handlers/files/hidden_names.h"

#include <algorithm>
#include <array>
#include <climits>

#include "core/base/text.h"
#include "handlers/files/media_types.h"

namespace proxyd::files {
namespace {

constexpr auto kPhpExtensions =
    std::to_array<std::string_view>({"phar", "php", "phps", "phpt", "pht", "phtm", "phtml"});
// Drupal, CakePHP and many older applications keep PHP under these.
constexpr auto kIncludeExtensions =
    std::to_array<std::string_view>({"ctp", "engine", "inc", "install", "module", "profile", "theme"});
// Archive extensions have a media type, but do not show what is inside, so is_php_source() skips them.
constexpr auto kArchiveExtensions =
    std::to_array<std::string_view>({"7z", "br", "bz2", "gz", "rar", "tar", "tgz", "xz", "zip", "zst"});
constexpr CharSet kAlphanumerics = CharSet::alphanumerics_and("");

bool is_listed(const auto& list, std::string_view extension) {
  return std::ranges::find(list, extension) != list.end();
}

// The extension may end in a version number, as in php5 or php74.
bool is_php_extension(std::string_view extension) {
  return is_listed(kPhpExtensions, extension.substr(0, extension.find_last_not_of("0123456789") + 1));
}

// A backup can have any suffix (.bak, .orig, .2026-01-01), so the last recognised extension decides.
bool has_extension(std::string_view path, std::span<const std::string> configured_extensions,
                   auto is_wanted) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  for (size_t dot = name.rfind('.'); dot != std::string_view::npos; dot = name.rfind('.')) {
    const std::string_view suffix = name.substr(dot + 1);
    // Drop the backup marker from an extension such as php~, php_old or php#.
    const std::string extension = lowercase(suffix.substr(0, kAlphanumerics.span(suffix)));
    name = name.substr(0, dot);
    if (is_listed(kArchiveExtensions, extension)) continue;
    if (is_listed(configured_extensions, extension) || has_built_in_type(extension)) return false;
    if (is_wanted(extension)) return true;
  }
  return false;
}

}  // namespace

bool is_servable(std::string_view path) {
  if (path.size() >= PATH_MAX || path.find_first_of(std::string_view("\\\0", 2)) != std::string_view::npos)
    return false;
  while (!path.empty()) {
    const std::string_view name = take_until(path, '/');
    if (name.size() > NAME_MAX || (name.starts_with('.') && name != ".well-known")) return false;
  }
  return true;
}

bool is_php_source(std::string_view path, std::span<const std::string> configured_extensions) {
  return has_extension(path, configured_extensions, is_php_extension);
}

bool is_php_include(std::string_view path) {
  return has_extension(path, {},
                       [](std::string_view extension) { return is_listed(kIncludeExtensions, extension); });
}

}  // namespace proxyd::files
