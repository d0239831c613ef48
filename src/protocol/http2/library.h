#pragma once

#include <sys/types.h>

#include <string_view>

#include "core/base/chain.h"
#include "core/base/units.h"
#include "protocol/http/fields.h"
#include "protocol/http2/session_memory.h"

struct nghttp2_option;
struct nghttp2_session;

// What the server's and the client's sessions both need of nghttp2. Its structs that have no name cannot be
// declared here, so they are template parameters.
namespace proxyd::http2 {

inline constexpr size_t kFrameHeaderSize = 9;

inline std::string_view text_of(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

bool ends_stream(uint8_t frame_type, uint8_t flags);

// `Allocator` is nghttp2_mem.
template <class Allocator>
Allocator allocator_on(SessionMemory& heap) {
  using Heap = SessionMemory*;
  return {
      &heap, [](size_t size, void* self) { return static_cast<Heap>(self)->allocate(size); },
      [](void* memory, void* self) { static_cast<Heap>(self)->release(memory); },
      [](size_t count, size_t size, void* self) {
        return static_cast<Heap>(self)->allocate_zeroed(count, size);
      },
      [](void* memory, size_t size, void* self) { return static_cast<Heap>(self)->resize(memory, size); }};
}
void set_common_options(nghttp2_option& options);

// Whether to keep a field that nghttp2 finds invalid.
bool is_tolerable(const uint8_t* name, size_t name_size, const uint8_t* value, size_t value_size);

// The window that is left after `queued` bytes. A window can be negative.
size_t window_less(int32_t window, size_t queued);

// Fields in the form that nghttp2 takes. nghttp2 copies the text, and puts the names in lower case.
// `Pair` is nghttp2_nv.
template <class Pair>
class FieldList {
 public:
  explicit FieldList(size_t most) : pairs_(reinterpret_cast<Pair*>(arena_.allocate(most * sizeof(Pair)))) {}

  void add(std::string_view name, std::string_view value, uint8_t flags = 0) {
    new (pairs_ + size_++) Pair{bytes_of(name), bytes_of(value), name.size(), value.size(), flags};
  }
  void add(const http::Fields& fields) {
    for (const http::Field& field : fields) {
      if (!http::is_connection_field(field.id)) add(field.name, trim(field.value));
    }
  }

  const Pair* data() const { return pairs_; }
  size_t size() const { return size_; }

 private:
  static uint8_t* bytes_of(std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  }

  InlineArena<2 * kKiB> arena_;
  Pair* pairs_;
  size_t size_ = 0;
};

// The body that one stream has yet to send, for a data source that does not copy.
struct OutgoingBody {
  const Chain& bytes;
  bool has_ended;
  const http::Fields& trailers;
};

// Gives the result of a data source's callback, for a body that has bytes or has ended. It submits the
// trailers along with the last frame.
ssize_t measure_frame(nghttp2_session* raw, int32_t id, const OutgoingBody& body, size_t most,
                      uint32_t& flags);
// Moves a DATA frame's content.
void move_content(Chain& from, size_t size, Chain& out);

}  // namespace proxyd::http2
