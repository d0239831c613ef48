#pragma once

#include <span>
#include <string>
#include <string_view>

// Conversions between strings and the bytes that OpenSSL takes and gives.
namespace proxyd::manager {

inline const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
inline unsigned char* writable_octets(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

// Calls one of OpenSSL's i2d functions.
template <class Object>
std::string to_der(const Object* object, int (*encode)(const Object*, unsigned char**)) {
  std::string der(std::max(encode(object, nullptr), 0), '\0');
  unsigned char* cursor = writable_octets(der);
  encode(object, &cursor);
  return der;
}

// Wraps DER in a block with this label, such as "CERTIFICATE".
std::string to_pem_block(const char* label, std::string_view der);

}  // namespace proxyd::manager
