#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/pinned.h"
#include "protocol/http/accept_encoding.h"

namespace proxyd::compress {

// The parameters for encoding one body. A short body gets a small window, which costs less time and memory.
struct EncoderParams {
  EncoderParams(http::Coding chosen, std::optional<uint64_t> body_size);

  // An upper estimate of what the encoder allocates.
  size_t state_size() const;

  http::Coding coding;  // not identity
  int window_bits;
};

// What the encoder does after it has consumed the input of a write.
enum class FlushMode : uint8_t {
  none,
  flush,  // the output so far must decode to the input so far
  finish,
};

// Produces one compressed stream. Any thread may use it, but only one thread at a time.
class Encoder : Pinned {
 public:
  virtual ~Encoder() = default;
  // Appends to `output`. Returns false if the library fails, which happens only when memory runs out.
  [[nodiscard]] virtual bool write(std::string_view input, FlushMode mode, std::string& output) = 0;
};

std::unique_ptr<Encoder> make_encoder(const EncoderParams& params);

}  // namespace proxyd::compress
