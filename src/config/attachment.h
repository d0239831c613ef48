#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace proxyd::config {

// A file that the config names. The master reads it while loading the config, and sends its bytes to the
// workers.
struct Attachment {
  std::string path;
  std::shared_ptr<const std::string> contents;  // null only if an optional file is missing

  std::string_view bytes() const { return contents ? std::string_view(*contents) : std::string_view(); }
  bool operator==(const Attachment& other) const { return path == other.path && bytes() == other.bytes(); }
};

}  // namespace proxyd::config
