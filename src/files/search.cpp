#include "files/search.h"

#include <algorithm>
#include <array>
#include <cerrno>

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

Finding nothing() { return {.entry = {.error = ENOENT}}; }

std::string_view without_outer_slashes(std::string_view path) {
  while (path.starts_with('/')) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

void choose_variant(const Root& root, const http::AcceptEncoding& accepted, Finding& finding) {
  int best_weight = 0;
  for (const Variant& variant : kVariants) {
    const std::string name = concat(finding.name, variant.extension);
    if (accepted.weight(variant.coding) <= best_weight) {
      finding.has_variants = finding.has_variants || root.has(name);
    } else if (Entry entry = root.open(name); entry.is_file()) {
      best_weight = accepted.weight(variant.coding);
      finding.entry = std::move(entry);
      finding.coding = variant.coding;
      finding.has_variants = true;
    }
  }
}

Finding find_index(const Search& search, const Root& root, const std::string& folder) {
  for (const std::string& index : search.index) {
    std::string name = folder.empty() ? index : concat(folder, '/', index);
    Entry entry = root.open(name);
    if (entry.error != ENOENT && !entry.is_folder()) return {std::move(entry), std::move(name)};
  }
  return nothing();
}

Finding find_in(const Search& search, const Root& root, std::string_view path) {
  std::string name(without_outer_slashes(path));
  Entry entry = root.open(name);
  if (entry.is_file() && path.ends_with('/')) return nothing();
  if (!entry.is_folder()) return {std::move(entry), std::move(name)};
  Finding index = find_index(search, root, name);
  if (index.entry.error == ENOENT)
    return search.lacks_slash && !search.has_alternative ? Finding{std::move(entry)} : nothing();
  return search.lacks_slash ? Finding{std::move(entry)} : std::move(index);
}

Finding find_in_any_root(const Search& search, std::string_view path) {
  for (const std::string& root_path : search.roots) {
    const Root root(root_path);
    Finding finding = find_in(search, root, path);
    if (finding.entry.is_file() && search.accepted) choose_variant(root, *search.accepted, finding);
    finding.root_is_closed = finding.entry.error == EACCES && root.is_closed();
    if (finding.entry.error != ENOENT) return finding;
  }
  return nothing();
}

Finding find_fallback(const Search& search) {
  Search direct = search;
  direct.lacks_slash = false;
  return find_in_any_root(direct, *search.fallback);
}

}  // namespace

Finding find(const Search& search) {
  Finding finding = is_servable(search.path) ? find_in_any_root(search, search.path) : nothing();
  if (finding.entry.error == ENOENT && search.fallback) finding = find_fallback(search);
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
