#pragma once

// Decides when malloc gives freed memory back to the kernel. Both functions affect the whole process.
namespace proxyd::os {

// Makes malloc keep what is freed, until the next release_free_memory(). Otherwise a busy process would give
// back the end of its heap, and fault it in again, each time that a few large blocks are freed together.
void keep_free_memory();

// Gives back every whole page that is free, in each thread's heap. The exception is the free end of another
// thread's heap, which goes back when that thread next frees a large block, unless the thread is the main
// one. This takes time in proportion to the memory, during which the heap in hand cannot be used.
void release_free_memory();

}  // namespace proxyd::os
