#include "handlers/files/lookup.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "handlers/files/hidden_names.h"
#include "handlers/files/listing.h"
#include "handlers/files/local_devices.h"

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

bool is_stale(const OpenResult& variant, const timespec& original) {
  const timespec& written = variant.status.st_mtim;
  // difftime() uses floating point, so no date can overflow it.
  return std::difftime(original.tv_sec, written.tv_sec) > static_cast<double>(kTimeSlack.count());
}

// One run of a Lookup through its site's roots.
class Search {
 public:
  // Without `cached_roots`, the search opens the roots itself, and blocks.
  explicit Search(const Lookup& lookup, const CachedRootSource* cached_roots = nullptr)
      : lookup_(lookup), site_(*lookup.site), cached_roots_(cached_roots) {}

  LookupResult run() {
    LookupResult result = find_any_try();
    if (result.opened.error == ENOENT && site_.settings.listing && has_found_folder_) result = list_folder();
    if (result.opened.error == ENOENT && site_.settings.fallback)
      result = find_in_any_root(*site_.settings.fallback, /*needs_trailing_slash=*/false);
    if (!result.opened.is_file()) result.opened.fd.reset();
    result.tried_paths = std::move(tried_paths_);
    result.local_devices = std::move(local_devices_);
    return result;
  }

  // If this is true after a search of cached roots, its result may be wrong.
  bool would_block() const { return would_block_; }

 private:
  bool is_requested(std::string_view path) const {
    return without_outer_slashes(path) == without_outer_slashes(lookup_.path);
  }

  LookupResult find_any_try() {
    if (site_.settings.tries.empty() && site_.use != Site::Use::php_scripts)
      return find_in_any_root(lookup_.path, lookup_.needs_trailing_slash);
    for (const std::string& path : lookup_.tries) {
      LookupResult result = find_in_any_root(path, lookup_.needs_trailing_slash && is_requested(path));
      if (result.opened.error != ENOENT) return result;
    }
    return not_found(NotFoundReason::absent, {});
  }

  // The listing has what every root has in the folder.
  LookupResult list_folder() {
    LookupResult result{{.status = {.st_mode = S_IFDIR}}};
    if (lookup_.needs_trailing_slash) return result;
    would_block_ = cached_roots_ != nullptr;
    if (would_block_) return result;
    Listing listing;
    bool is_listed = false;
    for (const std::string& root_path : site_.settings.roots) {
      std::optional<Root> root;
      const int error =
          listing.add(open_root(root_path, root), std::string(without_outer_slashes(lookup_.path)),
                      site_.configured_extensions);
      if (error != 0 && error != ENOENT) return {{.error = error}};
      is_listed = is_listed || error == 0;
    }
    if (!is_listed) return not_found(NotFoundReason::absent, {});
    result.listing = listing.render(lookup_.listing_title);
    return result;
  }

  LookupResult find_in_any_root(std::string_view path, bool needs_trailing_slash) {
    for (const std::string& root_path : site_.settings.roots) {
      std::optional<Root> own;
      const Root* root = cached_roots_ != nullptr ? (*cached_roots_)(root_path) : &open_root(root_path, own);
      would_block_ |= root == nullptr;
      if (root == nullptr) break;
      LookupResult result = find_in(*root, path, needs_trailing_slash);
      if (result.opened.is_file() && lookup_.accepted) choose_variant(*root, result);
      const OpenResult& opened = result.opened;
      result.root_is_forbidden = opened.error == EACCES && root->is_forbidden();
      if (opened.error != 0)
        tried_paths_.push_back(
            {concat(root_path, '/', result.name), opened.reason, opened.error == ENOENT, opened.target});
      if (opened.error != ENOENT) return result;
    }
    return not_found(NotFoundReason::absent, {});
  }

  const Root& open_root(const std::string& path, std::optional<Root>& root) {
    const OpenResult& folder =
        root.emplace(path, Root::Method::openat2, site_.settings.links_to, site_.access()).folder();
    if (folder.error == 0 && is_on_local_file_system(folder.fd.get()))
      local_devices_.push_back(folder.status.st_dev);
    return *root;
  }

  LookupResult find_in(const Root& root, std::string_view path, bool needs_trailing_slash) {
    std::string name(without_outer_slashes(path));
    if (!is_servable(path)) return not_found(NotFoundReason::hidden_name, name);
    if (site_.use == Site::Use::php_scripts) return find_script(root, std::move(name));
    OpenResult opened = open_unless_php(root, name);
    if (opened.is_file() && path.ends_with('/')) return not_found(NotFoundReason::absent, name + '/');
    if (!opened.is_folder()) return {std::move(opened), std::move(name)};
    LookupResult index = find_index(root, name);
    has_found_folder_ = has_found_folder_ || is_requested(path);
    // If something else may answer, a folder without an index is missing.
    const bool has_other_answer =
        site_.settings.fallback || site_.has_backend() || !site_.settings.tries.empty();
    const bool redirects = needs_trailing_slash && (index.opened.error != ENOENT || !has_other_answer);
    return redirects ? LookupResult{std::move(opened)} : std::move(index);
  }

  LookupResult find_script(const Root& root, std::string name) {
    OpenResult opened = root.open(name);
    note_error(opened.error);
    opened.fd.reset();
    // A link with a script's name may lead to an upload.
    const bool is_script = opened.target.empty() || opened.target.ends_with(".php");
    return opened.is_folder() || (opened.is_file() && !is_script)
               ? not_found(NotFoundReason::absent, std::move(name))
               : LookupResult{std::move(opened), std::move(name), root.real_path()};
  }

  // If no index file can be served, the result describes the first one that exists but was refused.
  LookupResult find_index(const Root& root, const std::string& folder) {
    LookupResult refused = not_found(NotFoundReason::no_index, folder);
    for (const std::string& index : site_.settings.index) {
      if (std::ranges::find(lookup_.refused_indexes, index) != lookup_.refused_indexes.end()) continue;
      std::string name = folder.empty() ? index : concat(folder, '/', index);
      OpenResult opened = open_unless_php(root, name);
      if (opened.is_folder()) continue;
      if (opened.error != ENOENT) return {std::move(opened), std::move(name)};
      if (opened.reason != NotFoundReason::absent && refused.opened.reason == NotFoundReason::no_index)
        refused = {std::move(opened), std::move(name)};
    }
    return refused;
  }

  // A stale variant still sets has_variants, so that every client gets the same Vary header.
  void choose_variant(const Root& root, LookupResult& result) {
    const timespec modified = result.opened.status.st_mtim;
    int best_weight = 0;
    for (const Variant& variant : kVariants) {
      const std::string name = concat(result.name, variant.extension);
      const int weight = lookup_.accepted->weight(variant.coding);
      if (weight <= best_weight) {
        result.has_variants = result.has_variants || note_error(root.probe(name)) == 0;
      } else if (OpenResult opened = open_unless_php(root, name); opened.is_file()) {
        result.has_variants = true;
        if (is_stale(opened, modified)) continue;
        best_weight = weight;
        result.opened = std::move(opened);
        result.coding = variant.coding;
      }
    }
  }

  // For a symbolic link, both its own name and its target's name are checked.
  OpenResult open_unless_php(const Root& root, const std::string& name) {
    OpenResult opened = root.open(name);
    if (note_error(opened.error) == ENOENT || opened.is_folder()) return opened;
    const auto is_source = [this](std::string_view path) {
      return is_php_source(path, site_.configured_extensions) ||
             (site_.use == Site::Use::beside_php && is_php_include(path));
    };
    if (is_source(name) || is_source(opened.target))
      return {.error = ENOENT, .reason = NotFoundReason::php_source};
    return opened;
  }

  int note_error(int error) {
    would_block_ |= error == EWOULDBLOCK;
    return error;
  }

  const Lookup& lookup_;
  const Site& site_;
  const CachedRootSource* cached_roots_;
  std::vector<TriedPath> tried_paths_;
  std::vector<dev_t> local_devices_;
  bool would_block_ = false;
  bool has_found_folder_ = false;  // at the requested path
};

}  // namespace

Site::Site(Files files, Use site_use) : settings(std::move(files)), use(site_use) {
  for (const auto& [extension, type] : settings.mime_types) configured_extensions.push_back(extension);
}

LookupResult look_up(const Lookup& lookup) {
  LookupResult result = Search(lookup).run();
  result.is_local = result.opened.fd && is_on_local_file_system(result.opened.fd.get());
  return result;
}

std::optional<LookupResult> look_up_cached(const Lookup& lookup, const CachedRootSource& roots) {
  Search search(lookup, &roots);
  LookupResult result = search.run();
  if (search.would_block()) return {};
  result.is_local = true;
  return result;
}

}  // namespace proxyd::files
