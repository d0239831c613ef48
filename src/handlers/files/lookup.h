#pragma once

#include <optional>
#include <string>
#include <vector>

#include "handlers/files/root.h"
#include "protocol/http/accept_encoding.h"

namespace proxyd::files {

// It owns its text, since it may outlive both its request and its config.
struct Lookup {
  std::vector<std::string> roots;
  std::vector<std::string> links_to;
  std::vector<std::string> configured_extensions;  // the keys of `mime_types`
  std::vector<std::string> index;
  std::optional<std::string> fallback;
  std::string path;
  bool needs_trailing_slash = false;             // a folder's index would be at another URL
  bool has_fallback_or_backend = false;          // so a folder without an index does not count
  std::optional<http::AcceptEncoding> accepted;  // none: precompressed files are not looked for
  size_t preload_limit = 0;
};

struct LookupResult {
  OpenResult opened;  // a folder calls for a redirect
  std::string name;   // of the file, without a coding's extension
  http::Coding coding = http::Coding::identity;
  bool has_variants = false;
  bool root_is_forbidden = false;
  std::string content;                 // of a small file, which is then closed
  std::vector<TriedPath> tried_paths;  // that gave no file
};

// Blocks.
LookupResult look_up(const Lookup& lookup);

// Blocks until `into` is full. 0, an errno, or ENODATA if the file ends first.
int read_at(int fd, uint64_t offset, std::span<char> into);

}  // namespace proxyd::files
