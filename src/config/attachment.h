#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace proxyd::config {

// A file that the config names. The master reads it with the config, and workers get its bytes with theirs.
struct Attachment {
  std::string path;
  std::shared_ptr<const std::string> contents;  // null only where the file may be missing

  std::string_view bytes() const { return contents ? std::string_view(*contents) : std::string_view(); }
};

}  // namespace proxyd::config
