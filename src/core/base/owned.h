#pragma once

#include <memory>

namespace proxyd {

// A deleter that calls `Free`.
template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};

// A C library's object, with the function that frees it.
template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

}  // namespace proxyd
