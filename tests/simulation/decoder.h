#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/base/pinned.h"

namespace proxyd::sim {

// Decodes one compressed body as it arrives, with the library that a real client would use.
class Decoder : Pinned {
 public:
  // Returns null unless `coding` is gzip, br or zstd.
  static std::unique_ptr<Decoder> create(std::string_view coding);
  virtual ~Decoder() = default;

  // Appends all that can be decoded so far. Returns false if `input` is corrupt or runs past the stream's
  // end.
  virtual bool decode(std::string_view input, std::string& output) = 0;
  // Whether the stream's end marker has been read.
  bool is_finished() const { return is_finished_; }

 protected:
  bool is_finished_ = false;
};

}  // namespace proxyd::sim
