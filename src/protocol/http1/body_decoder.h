#pragma once

#include <cstdint>

#include "core/base/slice.h"
#include "protocol/http/message.h"
#include "protocol/http1/scan.h"

namespace proxyd::http1 {

// How the end of a body is marked on the wire.
enum class Delimiter : uint8_t { length, chunks, close };

// Takes a body's bytes out of their framing.
class BodyDecoder {
 public:
  BodyDecoder(Sender sender, Arena& arena) : sender_(sender), trailers_(arena) {}

  void begin(Delimiter delimiter, const http::Framing& framing, uint64_t max_trailers);

  // Consumes from the front of `input`, never past the body's end, and returns up to `most` body bytes
  // without copying them. The result is empty only if `input` has run out, or the body has ended or is
  // malformed.
  Slice decode(Slice& input, size_t most);
  // Like decode(), but copies a run of small chunks into one piece, which is cheaper to pass on.
  Slice decode_joined(Slice& input);
  // How many of the next bytes are known to be data without framing, and so can be spliced.
  uint64_t spliceable_bytes() const {
    return delimiter_ != Delimiter::chunks && state_ == State::data ? remaining_ : 0;
  }
  // Accounts for `count` of those bytes having been spliced.
  void skip_spliced(uint64_t count) {
    remaining_ -= count;
    if (remaining_ == 0) state_ = State::ended;
  }
  // Call this when the connection reaches a clean end of input.
  void end_input();

  bool ended() const { return state_ == State::ended; }
  bool malformed() const { return state_ == State::malformed; }
  // The framing was readable but odd, so its sender may not agree on where the next message starts.
  bool irregular() const { return irregular_ || has_bare_lf_; }
  // How much to ask the socket for.
  size_t receive_size() const;
  // The memory held for trailers that are still arriving.
  size_t held_size() const { return trailer_text_.capacity(); }
  const http::Fields& trailers() const { return trailers_; }

 private:
  enum class State : uint8_t {
    data,
    size_start,
    size,
    size_padding,
    extension,
    size_lf,
    data_cr,
    data_lf,
    trailers,
    ended,
    malformed,
  };

  Slice take_data(Slice& input, size_t most);
  void read_chunk_framing(Slice& input);
  State after_bare_lf();
  State after_framing_byte(char c);
  State after_size_byte(char c);
  State after_padding_byte(char c);
  void read_trailers(Slice& input);

  Sender sender_;
  Delimiter delimiter_ = Delimiter::length;
  State state_ = State::ended;
  bool irregular_ = false;
  bool has_bare_lf_ = false;
  bool data_ends_in_cr_ = false;
  uint32_t framing_size_ = 0;  // since the last chunk's data
  uint64_t remaining_ = 0;     // in the body or the chunk
  uint64_t max_trailers_ = 0;
  SectionScanner scanner_;
  Slice trailer_text_;
  http::Fields trailers_;
};

}  // namespace proxyd::http1
