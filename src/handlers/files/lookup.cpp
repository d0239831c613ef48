#include "handlers/files/lookup.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "handlers/files/hidden_names.h"

namespace proxyd::files {
namespace {

using http::Coding;

struct Variant {
  Coding coding;
  std::string_view extension;
};

// The precompressed variants, with the one that is usually smallest first.
constexpr std::array<Variant, 3> kVariants{
    {{Coding::br, ".br"}, {Coding::zstd, ".zst"}, {Coding::gzip, ".gz"}}};

// A variant may be this much older than its original, because tools round times and copy in either order.
constexpr std::chrono::seconds kTimeSlack{3};

LookupResult not_found(NotFoundReason reason, std::string name) {
  return {{.error = ENOENT, .reason = reason}, std::move(name)};
}

std::string_view without_outer_slashes(std::string_view path) {
  while (path.starts_with('/')) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

// For a symbolic link, both its own name and its target's name are checked.
OpenResult open_unless_php(const Lookup& lookup, const Root& root, const std::string& name) {
  OpenResult opened = root.open(name);
  if (opened.error == ENOENT || opened.is_folder()) return opened;
  if (is_php_source(name, lookup.configured_extensions) ||
      is_php_source(opened.target, lookup.configured_extensions))
    return {.error = ENOENT, .reason = NotFoundReason::php_source};
  return opened;
}

bool is_stale(const OpenResult& variant, const timespec& original) {
  const timespec& written = variant.status.st_mtim;
  // difftime() uses floating point, so no date can overflow it.
  return std::difftime(original.tv_sec, written.tv_sec) > static_cast<double>(kTimeSlack.count());
}

// A stale variant still sets has_variants, so that every client gets the same Vary header.
void choose_variant(const Lookup& lookup, const Root& root, LookupResult& result) {
  const timespec modified = result.opened.status.st_mtim;
  int best_weight = 0;
  for (const Variant& variant : kVariants) {
    const std::string name = concat(result.name, variant.extension);
    const int weight = lookup.accepted->weight(variant.coding);
    if (weight <= best_weight) {
      result.has_variants = result.has_variants || root.has(name);
    } else if (OpenResult opened = open_unless_php(lookup, root, name); opened.is_file()) {
      result.has_variants = true;
      if (is_stale(opened, modified)) continue;
      best_weight = weight;
      result.opened = std::move(opened);
      result.coding = variant.coding;
    }
  }
}

// If no index file can be served, the result describes the first one that exists but was refused.
LookupResult find_index(const Lookup& lookup, const Root& root, const std::string& folder) {
  LookupResult refused = not_found(NotFoundReason::no_index, folder);
  for (const std::string& index : lookup.index) {
    std::string name = folder.empty() ? index : concat(folder, '/', index);
    OpenResult opened = open_unless_php(lookup, root, name);
    if (opened.is_folder()) continue;
    if (opened.error != ENOENT) return {std::move(opened), std::move(name)};
    if (opened.reason != NotFoundReason::absent && refused.opened.reason == NotFoundReason::no_index)
      refused = {std::move(opened), std::move(name)};
  }
  return refused;
}

LookupResult find_in(const Lookup& lookup, const Root& root, std::string_view path) {
  std::string name(without_outer_slashes(path));
  if (!is_servable(path)) return not_found(NotFoundReason::hidden_name, name);
  OpenResult opened = open_unless_php(lookup, root, name);
  if (opened.is_file() && path.ends_with('/')) return not_found(NotFoundReason::absent, name + '/');
  if (!opened.is_folder()) return {std::move(opened), std::move(name)};
  LookupResult index = find_index(lookup, root, name);
  const bool redirects =
      lookup.needs_trailing_slash && (index.opened.error != ENOENT || !lookup.has_fallback_or_backend);
  return redirects ? LookupResult{std::move(opened)} : std::move(index);
}

LookupResult find_in_any_root(const Lookup& lookup, std::string_view path,
                              std::vector<TriedPath>& tried_paths) {
  for (const std::string& root_path : lookup.roots) {
    const Root root(root_path, Root::Method::openat2, lookup.links_to);
    LookupResult result = find_in(lookup, root, path);
    if (result.opened.is_file() && lookup.accepted) choose_variant(lookup, root, result);
    const OpenResult& opened = result.opened;
    result.root_is_forbidden = opened.error == EACCES && root.is_forbidden();
    if (opened.error != 0)
      tried_paths.push_back(
          {concat(root_path, '/', result.name), opened.reason, opened.error == ENOENT, opened.target});
    if (opened.error != ENOENT) return result;
  }
  return not_found(NotFoundReason::absent, {});
}

LookupResult find_fallback(const Lookup& lookup, std::vector<TriedPath>& tried_paths) {
  Lookup direct = lookup;
  direct.needs_trailing_slash = false;
  return find_in_any_root(direct, *lookup.fallback, tried_paths);
}

}  // namespace

LookupResult look_up(const Lookup& lookup) {
  std::vector<TriedPath> tried_paths;
  LookupResult result = find_in_any_root(lookup, lookup.path, tried_paths);
  if (result.opened.error == ENOENT && lookup.fallback) result = find_fallback(lookup, tried_paths);
  result.tried_paths = std::move(tried_paths);
  OpenResult& opened = result.opened;
  if (opened.is_file()) {
    const auto size = static_cast<uint64_t>(opened.status.st_size);
    if (size > lookup.preload_limit) return result;
    result.content.resize(size);
    opened.error = read_at(opened.fd.get(), 0, result.content);
  }
  opened.fd.reset();
  return result;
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
