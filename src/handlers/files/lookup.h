#pragma once

#include <optional>
#include <string>
#include <vector>

#include "handlers/files/root.h"
#include "protocol/http/accept_encoding.h"

namespace proxyd::files {

// The input of look_up(). It owns its strings, since the disk thread may outlive the request and the config.
struct Lookup {
  std::vector<std::string> roots;
  std::vector<std::string> links_to;
  std::vector<std::string> configured_extensions;  // the keys of `mime_types`
  std::vector<std::string> index;
  std::optional<std::string> fallback;
  std::string path;
  bool needs_trailing_slash = false;             // if the path is a folder, redirect the client
  bool has_fallback_or_backend = false;          // if so, a folder without an index is missing
  std::optional<http::AcceptEncoding> accepted;  // unset if precompressed files are not wanted
  size_t preload_limit = 0;
};

struct LookupResult {
  OpenResult opened;  // if this is a folder, the client is redirected
  std::string name;   // the file's name, without .br, .zst or .gz
  http::Coding coding = http::Coding::identity;
  bool has_variants = false;
  bool root_is_forbidden = false;
  std::string content;                 // the whole file, if it is within preload_limit
  std::vector<TriedPath> tried_paths;  // the paths that failed
};

// Finds and opens the file to serve. A file within `preload_limit` is read and closed. This call blocks.
LookupResult look_up(const Lookup& lookup);

// Blocks until `into` is full. Returns 0, an errno, or ENODATA if the file ends first.
int read_at(int fd, uint64_t offset, std::span<char> into);

}  // namespace proxyd::files
