#pragma once

#include <array>

#include "core/base/chain.h"
#include "protocol/http/fault.h"
#include "protocol/http/fields.h"

// FastCGI's records, for one request on a connection of its own, in the responder role.
namespace proxyd::cgi::fastcgi {

// Begins the request, and asks the server to close the connection after it. Returns false if a variable does
// not fit in a record. `out` must then be discarded.
[[nodiscard]] bool write_head(Chain& out, const http::Fields& variables);
void write_body(Chain& out, Slice bytes);
void write_body_end(Chain& out);

// Takes a response out of its records, from bytes that arrive in any pieces.
class RecordReader {
 public:
  struct Piece {
    enum class Kind : uint8_t { none, output, error_text };
    Kind kind = Kind::none;
    Slice bytes;
  };

  // Consumes from the front of `input`, and returns the next of the script's bytes without copying them. The
  // kind is `none` only if `input` has run out, the request has ended, or there is a fault.
  Piece read(Slice& input);

  bool ended() const { return ended_; }
  const http::Fault* fault() const { return fault_; }

 private:
  static constexpr size_t kFixedSize = 8;  // of a record's header, and of the content of END_REQUEST

  bool fill_fixed(Slice& input);
  void begin_record();
  void end_request();

  std::array<uint8_t, kFixedSize> fixed_{};
  size_t fixed_size_ = 0;
  size_t content_left_ = 0;
  size_t padding_left_ = 0;
  uint8_t type_ = 0;
  bool has_had_record_ = false;
  bool ended_ = false;
  const http::Fault* fault_ = nullptr;
};

}  // namespace proxyd::cgi::fastcgi
