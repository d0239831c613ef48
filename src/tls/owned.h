#pragma once

#include <memory>

namespace proxyd::tls {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};

// An OpenSSL object, with the function that frees it.
template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

}  // namespace proxyd::tls
