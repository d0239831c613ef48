#pragma once

#include <cstddef>

// malloc, free, calloc and realloc on the recycler, in the shape that nghttp2 takes them.
namespace proxyd::http2::pooled {

void* allocate(size_t size, void* unused);
void release(void* memory, void* unused);
void* allocate_zeroed(size_t count, size_t size, void* unused);
void* resize(void* memory, size_t size, void* unused);

}  // namespace proxyd::http2::pooled
