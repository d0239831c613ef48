#pragma once

#include <sys/stat.h>

#include <span>
#include <string>
#include <string_view>

#include "core/os/fd.h"

// Blocking calls on the cache's files. Each returns 0 or an errno.
namespace proxyd::cache {

// What a file that is short, or that fails a check, gives in place of an errno.
inline constexpr int kDamaged = EBADMSG;

// Never follows a link, and never waits for the other end of a pipe. On failure, errno has the cause.
os::Fd open_in(int folder, const std::string& name, int flags);
int read_at(int file, uint64_t offset, std::span<char> into);
int write_at(int file, uint64_t offset, std::string_view bytes);

template <class T>
int read_object_at(int file, uint64_t offset, T& object) {
  return read_at(file, offset, {reinterpret_cast<char*>(&object), sizeof(T)});
}

// Whether the error says something of the moment, and nothing of the file.
inline bool is_passing(int error) { return error == EMFILE || error == ENFILE || error == ENOMEM; }

}  // namespace proxyd::cache
