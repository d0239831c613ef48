#include "handlers/files/listing.h"

#include <dirent.h>
#include <fcntl.h>

#include <array>
#include <ctime>
#include <memory>

#include "core/base/encoding.h"
#include "core/base/units.h"
#include "handlers/files/hidden_names.h"

namespace proxyd::files {
namespace {

// These bound the time that a folder takes, and the size of its page.
constexpr size_t kMostNamesRead = 10'000;
constexpr size_t kMostNameBytes = 256 * kKiB;

constexpr CharSet kLinkCharacters = CharSet::alphanumerics_and("-._~");

struct FolderCloser {
  void operator()(DIR* folder) const { closedir(folder); }
};

std::string as_html(std::string_view text) {
  std::string html;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7f) {
      html += "&#xFFFD;";
    } else if (std::string_view("<>&\"'").find(c) != kNowhere) {
      constexpr std::array<std::string_view, 5> kEntities{"&lt;", "&gt;", "&amp;", "&quot;", "&#39;"};
      html += kEntities[std::string_view("<>&\"'").find(c)];
    } else {
      html += c;
    }
  }
  return html;
}

// A link starts with ./ so that no name can be read as a scheme.
std::string link_to(std::string_view name, std::string_view slash) {
  InlineArena<1024> arena;
  return concat("<a href=\"./", percent_encode(name, kLinkCharacters, arena), slash, "\">", as_html(name),
                slash, "</a>");
}

std::string utc_text(time_t time) {
  std::array<char, 40> text{};
  tm parts{};
  if (gmtime_r(&time, &parts) == nullptr) return {};
  return {text.data(), strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", &parts)};
}

}  // namespace

int Listing::add(const Root& root, const std::string& folder,
                 std::span<const std::string> configured_extensions) {
  const OpenResult opened = root.open(folder);
  if (!opened.is_folder()) return opened.error != 0 ? opened.error : ENOENT;
  const int found = folder.empty() ? root.folder().fd.get() : opened.fd.get();
  if (found < 0) return ENOENT;
  os::Fd readable(openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::unique_ptr<DIR, FolderCloser> names(readable ? fdopendir(readable.get()) : nullptr);
  if (!names) return errno;
  const int descriptor = readable.release();  // `names` owns it now

  size_t count = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): No other thread has this stream.
  while (const dirent* entry = readdir(names.get())) {
    is_partial_ = is_partial_ || ++count > kMostNamesRead || name_bytes_ > kMostNameBytes;
    if (is_partial_) break;
    const std::string name = entry->d_name;
    OpenResult file;
    if (name.starts_with('.') || !is_servable(name) ||
        fstatat(descriptor, name.c_str(), &file.status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    if (S_ISLNK(file.status.st_mode)) file = root.open(folder.empty() ? name : concat(folder, '/', name));
    const bool is_php =
        is_php_source(name, configured_extensions) || is_php_source(file.target, configured_extensions);
    if (!file.is_folder() && (!file.is_file() || is_php)) continue;
    name_bytes_ += name.size();
    entries_.emplace(name, Entry{file.is_folder(), static_cast<uint64_t>(file.status.st_size),
                                 file.status.st_mtim.tv_sec});
  }
  return 0;
}

std::string Listing::render(std::string_view path) const {
  const std::string title = concat("Index of ", as_html(path));
  std::string page = concat(
      "<!doctype html>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" "
      "content=\"width=device-width\">\n<title>",
      title,
      "</title>\n<style>body{font-family:sans-serif}td,th{padding:.1em 1em .1em "
      "0;text-align:left}</style>\n<h1>",
      title, "</h1>\n<table>\n<tr><th>Name<th>Modified (UTC)<th>Bytes\n",
      path == "/" ? "" : "<tr><td><a href=\"../\">../</a>\n");
  for (const bool wants_folders : {true, false}) {
    for (const auto& [name, entry] : entries_) {
      if (entry.is_folder != wants_folders) continue;
      page += concat("<tr><td>", link_to(name, entry.is_folder ? "/" : ""), "<td>", utc_text(entry.modified),
                     "<td>", entry.is_folder ? "" : concat(entry.size), '\n');
    }
  }
  return concat(page, "</table>\n",
                is_partial_ ? "<p>This folder has too many names to list them all.\n" : "");
}

}  // namespace proxyd::files
