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

  // An upper estimate of what the encoder holds for its history.
  size_t state_size() const;

  http::Coding coding;  // not identity
  int window_bits;
  std::optional<uint64_t> size;  // of the body
};

// What the encoder does after it has consumed the input of a write. In each case, the output so far decodes
// to the input so far.
enum class FlushMode : uint8_t {
  keep_history,  // later input may refer back to this, which holds up to EncoderParams::state_size()
  drop_history,  // holds no memory, and with zstd gives up compressing; not allowed after keep_history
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
