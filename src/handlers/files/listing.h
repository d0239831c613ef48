#pragma once

#include <map>
#include <span>
#include <string>

#include "handlers/files/root.h"

namespace proxyd::files {

// The page that lists a folder. It shows only what a request could fetch.
class Listing {
 public:
  // Adds what `root` has in `folder`, which is relative. Returns 0 or an errno. This call blocks.
  int add(const Root& root, const std::string& folder, std::span<const std::string> configured_extensions);
  // `path` is the folder as the client named it, decoded.
  std::string render(std::string_view path) const;

 private:
  struct Entry {
    bool is_folder = false;
    uint64_t size = 0;
    time_t modified = 0;
  };

  std::map<std::string, Entry> entries_;
  size_t name_bytes_ = 0;
  bool is_partial_ = false;
};

}  // namespace proxyd::files
