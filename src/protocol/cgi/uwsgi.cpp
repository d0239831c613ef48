#include "protocol/cgi/uwsgi.h"

#include <algorithm>

namespace proxyd::cgi::uwsgi {
namespace {

constexpr size_t kPacketHeaderSize = 4;
constexpr size_t kLengthSize = 2;
constexpr size_t kLargestPacket = 0xffff;

char* put_little_endian(char* out, size_t length) {
  *out++ = static_cast<char>(length & 0xff);
  *out++ = static_cast<char>(length >> 8);
  return out;
}

}  // namespace

bool write_head(Chain& out, const http::Fields& variables) {
  size_t size = 0;
  for (const http::Field& variable : variables)
    size += 2 * kLengthSize + variable.name.size() + variable.value.size();
  if (size > kLargestPacket) return false;
  char* next = out.reserve(kPacketHeaderSize + size).data();
  // The two modifiers around the size are 0, which means WSGI, or the server's only application.
  *next++ = 0;
  next = put_little_endian(next, size);
  *next++ = 0;
  for (const http::Field& variable : variables) {
    for (const std::string_view text : {variable.name, variable.value})
      next = std::ranges::copy(text, put_little_endian(next, text.size())).out;
  }
  out.commit(kPacketHeaderSize + size);
  return true;
}

}  // namespace proxyd::cgi::uwsgi
