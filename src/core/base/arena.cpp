#include "core/base/arena.h"

#include <algorithm>

namespace proxyd {

std::string_view Arena::join(std::initializer_list<std::string_view> parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  char* const begin = allocate(size);
  char* end = begin;
  for (const std::string_view part : parts) end = std::copy(part.begin(), part.end(), end);
  return {begin, size};
}

void Arena::grow(size_t least) {
  room_ = blocks_.reserve(std::max(least, kKiB));
  blocks_.commit(room_.size());
  poison(room_.data(), room_.size());
}

}  // namespace proxyd
