#pragma once

#include <cstdint>

namespace proxyd::master {

// Identifies how this build lays out shared memory. Two builds share a segment only if their IDs are equal.
// cmake/LayoutId.cmake derives the ID from the sources.
uint64_t layout_id();

}  // namespace proxyd::master
