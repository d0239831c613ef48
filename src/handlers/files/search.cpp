#include "handlers/files/search.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "handlers/files/names.h"

namespace proxyd::files {
namespace {

using http::Coding;

struct Variant {
  Coding coding;
  std::string_view extension;
};

// Smallest first, as they usually are.
constexpr std::array<Variant, 3> kVariants{
    {{Coding::br, ".br"}, {Coding::zstd, ".zst"}, {Coding::gzip, ".gz"}}};

// A variant may be this much older than its file: tools round times, and copy the two in either order.
constexpr std::chrono::seconds kTimeSlack{3};

Finding nothing(Miss miss, std::string name) { return {{.error = ENOENT, .miss = miss}, std::move(name)}; }

std::string_view without_outer_slashes(std::string_view path) {
  while (path.starts_with('/')) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

// A link's own name and the one that it leads to must both pass.
Entry open_public(const Search& search, const Root& root, const std::string& name) {
  Entry entry = root.open(name);
  if (entry.error == ENOENT || entry.is_folder()) return entry;
  if (is_php_source(name, search.typed_extensions) || is_php_source(entry.target, search.typed_extensions))
    return {.error = ENOENT, .miss = Miss::php_source};
  return entry;
}

bool is_stale(const Entry& variant, const timespec& original) {
  const timespec& written = variant.status.st_mtim;
  // In floating point, which no date overflows.
  return std::difftime(original.tv_sec, written.tv_sec) > static_cast<double>(kTimeSlack.count());
}

// A stale variant still counts for Vary, so that every client is told the same.
void choose_variant(const Search& search, const Root& root, Finding& finding) {
  const timespec modified = finding.entry.status.st_mtim;
  int best_weight = 0;
  for (const Variant& variant : kVariants) {
    const std::string name = concat(finding.name, variant.extension);
    const int weight = search.accepted->weight(variant.coding);
    if (weight <= best_weight) {
      finding.has_variants = finding.has_variants || root.has(name);
    } else if (Entry entry = open_public(search, root, name); entry.is_file()) {
      finding.has_variants = true;
      if (is_stale(entry, modified)) continue;
      best_weight = weight;
      finding.entry = std::move(entry);
      finding.coding = variant.coding;
    }
  }
}

// If there is none, it gives the first that exists but was refused.
Finding find_index(const Search& search, const Root& root, const std::string& folder) {
  Finding refused = nothing(Miss::no_index, folder);
  for (const std::string& index : search.index) {
    std::string name = folder.empty() ? index : concat(folder, '/', index);
    Entry entry = open_public(search, root, name);
    if (entry.is_folder()) continue;
    if (entry.error != ENOENT) return {std::move(entry), std::move(name)};
    if (entry.miss != Miss::absent && refused.entry.miss == Miss::no_index)
      refused = {std::move(entry), std::move(name)};
  }
  return refused;
}

Finding find_in(const Search& search, const Root& root, std::string_view path) {
  std::string name(without_outer_slashes(path));
  if (!is_servable(path)) return nothing(Miss::hidden_name, name);
  Entry entry = open_public(search, root, name);
  if (entry.is_file() && path.ends_with('/')) return nothing(Miss::absent, name + '/');
  if (!entry.is_folder()) return {std::move(entry), std::move(name)};
  Finding index = find_index(search, root, name);
  const bool redirects = search.lacks_slash && (index.entry.error != ENOENT || !search.has_alternative);
  return redirects ? Finding{std::move(entry)} : std::move(index);
}

Finding find_in_any_root(const Search& search, std::string_view path, std::vector<Attempt>& attempts) {
  for (const std::string& root_path : search.roots) {
    const Root root(root_path, Root::Method::at_once, search.links_to);
    Finding finding = find_in(search, root, path);
    if (finding.entry.is_file() && search.accepted) choose_variant(search, root, finding);
    const Entry& entry = finding.entry;
    finding.root_is_closed = entry.error == EACCES && root.is_closed();
    if (entry.error != 0)
      attempts.push_back(
          {concat(root_path, '/', finding.name), entry.miss, entry.error == ENOENT, entry.target});
    if (entry.error != ENOENT) return finding;
  }
  return nothing(Miss::absent, {});
}

Finding find_fallback(const Search& search, std::vector<Attempt>& attempts) {
  Search direct = search;
  direct.lacks_slash = false;
  return find_in_any_root(direct, *search.fallback, attempts);
}

}  // namespace

Finding find(const Search& search) {
  std::vector<Attempt> attempts;
  Finding finding = find_in_any_root(search, search.path, attempts);
  if (finding.entry.error == ENOENT && search.fallback) finding = find_fallback(search, attempts);
  finding.attempts = std::move(attempts);
  Entry& entry = finding.entry;
  if (entry.is_file()) {
    const auto size = static_cast<uint64_t>(entry.status.st_size);
    if (size > search.largest_to_read) return finding;
    finding.content.resize(size);
    entry.error = read_at(entry.fd.get(), 0, finding.content);
  }
  entry.fd.reset();
  return finding;
}

int read_at(int fd, uint64_t offset, std::span<char> into) {
  while (!into.empty()) {
    const ssize_t count = pread(fd, into.data(), into.size(), static_cast<off_t>(offset));
    if (count <= 0) return count < 0 ? errno : ENODATA;
    offset += count;
    into = into.subspan(count);
  }
  return 0;
}

}  // namespace proxyd::files
