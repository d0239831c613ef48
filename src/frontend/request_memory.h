#pragma once

#include <algorithm>

#include "core/base/units.h"
#include "frontend/request_budget.h"

namespace proxyd::frontend {

inline constexpr http::Fault kNoRoomForHead{http::FaultKind::memory_full,
                                            "there is no memory for a head this large", "buffers.memory"};
inline constexpr http::Fault kNoRoomForStream{http::FaultKind::max_connections,
                                              "the worker has too many HTTP/2 streams", "max_connections"};

// A worker's two budgets for the state of requests.
struct RequestMemory {
  // These allowances need no claim. The second covers a head of 8 KiB, which is common with many cookies.
  static constexpr size_t kFreeForUnfinishedHead = 4 * kKiB;
  static constexpr size_t kFreeForRequest = 12 * kKiB;  // for its head, its fields' index and its trailers

  // A stream costs about as much as a busy connection. So a worker may have one extra stream for each
  // connection that it is allowed, plus as many as fit in half of its memory.
  void size_for(ByteSize memory, uint64_t max_connections) {
    const uint64_t memory_limit = std::max(memory.bytes / 2, kMinMemory);
    heads.set_limit(memory_limit);
    streams.set_limit(max_connections + memory_limit / kStreamSize);
  }

  RequestBudget heads{kHeadEvicted};      // counts bytes beyond the free allowances
  RequestBudget streams{kStreamEvicted};  // counts each HTTP/2 stream that opens beside another

 private:
  // However small `buffers.memory` is, one connection's 128 streams must fit.
  static constexpr uint64_t kMinMemory = kMiB;
  static constexpr uint64_t kStreamSize = 6 * kKiB;
  static constexpr http::Fault kHeadEvicted{
      http::FaultKind::memory_full, "another request needed the memory of this large head", "buffers.memory"};
  static constexpr http::Fault kStreamEvicted{http::FaultKind::max_connections,
                                              "another request needed the place of this HTTP/2 stream",
                                              "max_connections"};
};

}  // namespace proxyd::frontend
