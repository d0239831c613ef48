#include "protocol/http2/library.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "protocol/http2/request_reader.h"

namespace proxyd::http2 {
namespace {

// Effectively unlimited, since `max_header` already limits the heads that proxyd receives.
constexpr size_t kLargestSentHead = 64 * kMiB;

}  // namespace

bool ends_stream(uint8_t frame_type, uint8_t flags) {
  return (frame_type == NGHTTP2_HEADERS || frame_type == NGHTTP2_DATA) &&
         (flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

void set_common_options(nghttp2_option& options) {
  nghttp2_option_set_no_auto_window_update(&options, 1);
  nghttp2_option_set_no_closed_streams(&options, 1);
  nghttp2_option_set_max_send_header_block_length(&options, kLargestSentHead);
}

bool is_tolerable(const uint8_t* name, size_t name_size, const uint8_t* value, size_t value_size) {
  return nghttp2_check_header_name(name, name_size) != 0 &&
         is_tolerable(text_of(name, name_size), text_of(value, value_size));
}

size_t window_less(int32_t window, size_t queued) { return subtract_or_zero(std::max(window, 0), queued); }

ssize_t measure_frame(nghttp2_session* raw, int32_t id, const OutgoingBody& body, size_t most,
                      uint32_t& flags) {
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (body.bytes.size() > most) return static_cast<ssize_t>(most);
  if (body.has_ended) flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!body.trailers.empty()) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    FieldList<nghttp2_nv> list(body.trailers.size());
    list.add(body.trailers);
    nghttp2_submit_trailer(raw, id, list.data(), list.size());
  }
  return static_cast<ssize_t>(body.bytes.size());
}

void move_content(Chain& from, size_t size, Chain& out) {
  while (size > 0) {
    Slice piece = from.take_front(size);
    size -= piece.size();
    piece.size() > kSmallSize ? out.link(std::move(piece)) : out.append(piece.view());
  }
}

}  // namespace proxyd::http2
