#pragma once

#include <memory>

#include "core/io/thread_pool.h"

namespace proxyd::io {

// For what would hold up the loop as it is freed, such as a large config. If the pool has no room, it is
// freed here after all.
inline void free_off_loop(ThreadPool& pool, std::shared_ptr<void> owned) {
  Task freeing = pool.submit([owned = std::move(owned)]() mutable { owned.reset(); },
                             [](const std::exception_ptr& /*thrown*/) {});
  if (freeing) freeing.detach();
}

}  // namespace proxyd::io
