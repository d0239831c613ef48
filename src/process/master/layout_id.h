#pragma once

#include <cstdint>

namespace proxyd::master {

// Identifies how this build lays out shared memory. Two builds share a segment only if they agree in it.
// cmake/LayoutId.cmake derives it from the sources.
uint64_t layout_id();

}  // namespace proxyd::master
