#include "handlers/files/not_found.h"

#include <algorithm>

#include "core/base/text.h"
#include "services/telemetry/escape.h"

namespace proxyd::files {
namespace {

constexpr size_t kLongestPath = 300;
constexpr size_t kMostPathsLogged = 4;

std::string quoted(std::string_view path) {
  std::string text = "\"";
  telemetry::append_escaped(text, path, telemetry::Escape::quoted, kLongestPath);
  return text += '"';
}

std::string reason_text(const TriedPath& tried) {
  switch (tried.reason) {
    case NotFoundReason::absent: break;
    case NotFoundReason::hidden_name: return "a name in it starts with a dot, has a backslash or is too long";
    case NotFoundReason::php_source:
      return "it is PHP source, and files.mime_types does not name its extension";
    case NotFoundReason::special_file: return "it is neither a regular file nor a folder";
    case NotFoundReason::no_index: return "it is a folder with no index file that can be served";
    case NotFoundReason::no_root: return "the root does not exist";
    case NotFoundReason::broken_link:
      return "a link in it is broken, loops, or leads through a closed folder";
    case NotFoundReason::link_to_hidden_name:
      return concat("a link in it leads to a hidden name, ", quoted(tried.target));
    case NotFoundReason::link_outside_root:
      return concat("a link in it leads out of the root, to ", quoted(tried.target),
                    ", which is in no folder of files.links_to");
  }
  return "it does not exist";
}

}  // namespace

std::string describe(std::span<const TriedPath> tried_paths) {
  std::string text;
  for (const TriedPath& tried : tried_paths.first(std::min(tried_paths.size(), kMostPathsLogged))) {
    text += concat(text.empty() ? "" : "; ", "tried ", quoted(tried.path));
    if (tried.is_missing) text += concat(": ", reason_text(tried));
  }
  return text;
}

}  // namespace proxyd::files
