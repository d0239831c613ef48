#include "handlers/files/miss.h"

#include <algorithm>

#include "core/base/text.h"
#include "services/telemetry/escape.h"

namespace proxyd::files {
namespace {

constexpr size_t kLongestPath = 300;
constexpr size_t kMostAttempts = 4;

std::string quoted(std::string_view path) {
  std::string text = "\"";
  telemetry::append_escaped(text, path, telemetry::Escape::quoted, kLongestPath);
  return text += '"';
}

std::string reason_for(const Attempt& attempt) {
  switch (attempt.miss) {
    case Miss::absent: break;
    case Miss::hidden_name: return "a name in it starts with a dot, has a backslash or is too long";
    case Miss::php_source: return "it is PHP source, and files.mime_types does not name its extension";
    case Miss::special_file: return "it is neither a regular file nor a folder";
    case Miss::no_index: return "it is a folder with no index file that can be served";
    case Miss::no_root: return "the root does not exist";
    case Miss::broken_link: return "a link in it is broken, loops, or leads through a closed folder";
    case Miss::link_to_hidden_name:
      return concat("a link in it leads to a hidden name, ", quoted(attempt.target));
    case Miss::link_leads_out:
      return concat("a link in it leads out of the root, to ", quoted(attempt.target),
                    ", which is in no folder of files.links_to");
  }
  return "it does not exist";
}

}  // namespace

std::string describe(std::span<const Attempt> attempts) {
  std::string text;
  for (const Attempt& attempt : attempts.first(std::min(attempts.size(), kMostAttempts))) {
    text += concat(text.empty() ? "" : "; ", "tried ", quoted(attempt.path));
    if (attempt.is_missing) text += concat(": ", reason_for(attempt));
  }
  return text;
}

}  // namespace proxyd::files
