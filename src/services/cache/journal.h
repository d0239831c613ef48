#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace proxyd::cache {

// An undo log for the store's shared memory. A worker may be killed at any instruction, and the next holder
// of the lock then restores the last consistent state, in a time that does not depend on the store's size.
//
// Everything shared is reached as const, so that no change can forget to go through here.
class Journal {
 public:
  struct Log {
    uint32_t size;
    std::array<std::byte, 8192> bytes;
  };

  // `log` and everything that is edited lie in one mapping, which starts at `base`.
  Journal(std::byte* base, const Log& log) : base_(base), log_(unlogged(log)) {}

  // The result may be changed until the next commit().
  template <class T>
  T& edit(const T& object) {
    save(&object, sizeof(T));
    return unlogged(object);
  }
  // For a change that is harmless whether or not the rest is undone.
  template <class T>
  static T& unlogged(const T& object) {
    return const_cast<T&>(object);
  }
  // For a number that is read without the lock. Changes through this are never undone.
  template <class T>
  static std::atomic_ref<T> atomic(const T& number) {
    return std::atomic_ref(unlogged(number));
  }

  void commit();
  void roll_back();
  // Whether anything was edited or rolled back since the last call.
  bool take_change() { return std::exchange(has_changed_, false); }

 private:
  void save(const void* object, size_t size);
  void set_size(uint32_t size);

  std::byte* base_;
  Log& log_;
  bool has_changed_ = false;
};

}  // namespace proxyd::cache
