#pragma once

#include <memory>

#include "core/io/thread_pool.h"

namespace proxyd::io {

// Destroys on a pool thread an object that is slow to free, such as a large config. If the pool is full, the
// object is destroyed here.
inline void free_off_loop(ThreadPool& pool, std::shared_ptr<void> owned) {
  Task freeing = pool.submit([owned = std::move(owned)]() mutable { owned.reset(); },
                             [](const std::exception_ptr& /*thrown*/) {});
  if (freeing) freeing.detach();
}

}  // namespace proxyd::io
