#include "handlers/files/links.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "core/base/text.h"
#include "handlers/files/hidden_names.h"

namespace proxyd::files {
namespace {

// This is the kernel's own limit on the links in one path.
constexpr int kMostLinks = 40;

// Returns an empty string on failure.
std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> text{};
  return realpath(path.c_str(), text.data()) != nullptr ? text.data() : "";
}

std::string join(std::string_view folder, std::string_view name) {
  return concat(folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

ResolvedPath unresolved(NotFoundReason reason, std::string target = {}) {
  return {.error = ENOENT, .reason = reason, .path = std::move(target)};
}

// Kubernetes keeps a volume's files in a folder such as ..2026_01_01.123, and points ..data at it.
bool is_volume_data(const std::string& folder, std::string_view name) {
  return name.starts_with("..") && real_path(join(folder, "..data/")) == join(folder, name);
}

bool has_hidden_name(std::string folder, std::string_view path) {
  while (!path.empty()) {
    const std::string_view name = take_until(path, '/');
    if (!is_servable(name) && !is_volume_data(folder, name)) return true;
    folder = join(folder, name);
  }
  return false;
}

// `target` and `real_folder` must contain no symbolic links.
ResolvedPath resolve_under(const std::string& folder, const std::string& real_folder,
                           const std::string& target) {
  if (target == real_folder) return {.folder = &folder};
  const std::string prefix = join(real_folder, "");
  if (prefix.empty() || !target.starts_with(prefix))
    return unresolved(NotFoundReason::link_outside_root, target);
  std::string path = target.substr(prefix.size());
  if (has_hidden_name(real_folder, path)) return unresolved(NotFoundReason::link_to_hidden_name, target);
  return {.folder = &folder, .path = std::move(path)};
}

ResolvedPath resolve_under_any(std::span<const std::string> folders, const std::string& target,
                               ResolvedPath refusal) {
  for (const std::string& folder : folders) {
    ResolvedPath found = resolve_under(folder, real_path(folder), target);
    if (found.error == 0) return found;
    if (found.reason == NotFoundReason::link_to_hidden_name) refusal = std::move(found);
  }
  return refusal;
}

}  // namespace

ResolvedPath follow_links(const std::string& root, std::span<const std::string> links_to,
                          std::string_view path) {
  const std::string real_root = real_path(root);
  if (real_root.empty()) return unresolved(NotFoundReason::no_root);
  std::string real = real_root;
  ResolvedPath reached{.folder = &root};
  for (int links = 0; !path.empty();) {
    const std::string_view name = take_until(path, '/');
    if (name.empty()) continue;
    real = join(real, name);
    struct stat status {};
    if (lstat(real.c_str(), &status) != 0) return {.error = errno, .path = real};
    if (!S_ISLNK(status.st_mode)) {
      reached.path = join(reached.path, name);
      continue;
    }
    real = real_path(real);
    if (real.empty() || ++links > kMostLinks) return unresolved(NotFoundReason::broken_link);
    reached = resolve_under(root, real_root, real);
    if (reached.error != 0) reached = resolve_under_any(links_to, real, std::move(reached));
    if (reached.error != 0) break;
  }
  return reached;
}

}  // namespace proxyd::files
