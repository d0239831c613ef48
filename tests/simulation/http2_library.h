#pragma once

#include <nghttp2/nghttp2.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Conversions to and from the types of nghttp2, for the HTTP/2 client and server.
namespace proxyd::sim {

using Http2Fields = std::vector<std::pair<std::string_view, std::string>>;

inline std::string_view as_text(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// The names must be literals. nghttp2 does not copy them, and so leaves their case as it is.
inline std::vector<nghttp2_nv> as_pairs(const Http2Fields& fields) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> pairs;
  for (const auto& [name, value] : fields)
    pairs.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NO_COPY_NAME});
  return pairs;
}

inline bool is_part_of_message(const nghttp2_frame& frame) {
  return frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA;
}

inline bool ends_stream(const nghttp2_frame& frame) {
  return is_part_of_message(frame) && (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace proxyd::sim
