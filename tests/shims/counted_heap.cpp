// For LD_PRELOAD. Counts the heap allocations of every thread in the file $COUNTED_HEAP/PID, as one native
// 64-bit number. glibc's allocator does the work, and `new` reaches it through these functions too.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void* __libc_malloc(size_t size);
extern "C" void* __libc_calloc(size_t count, size_t size);
extern "C" void* __libc_realloc(void* memory, size_t size);
extern "C" void* __libc_memalign(size_t alignment, size_t size);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

// Null while the program is being loaded.
std::atomic<uint64_t>* allocations = nullptr;

[[gnu::constructor]] void map_counter() {
  const char* folder = std::getenv("COUNTED_HEAP");
  if (folder == nullptr) return;
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s/%d", folder, getpid());
  const int file = open(path.data(), O_RDWR | O_CREAT | O_CLOEXEC, 0644);
  if (file < 0 || ftruncate(file, sizeof(*allocations)) != 0) std::abort();
  void* const mapped = mmap(nullptr, sizeof(*allocations), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) std::abort();
  close(file);
  allocations = static_cast<std::atomic<uint64_t>*>(mapped);
}

void* counted(void* memory) {
  if (allocations != nullptr) ++*allocations;
  return memory;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" void* malloc(size_t size) { return counted(__libc_malloc(size)); }
extern "C" void* calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
extern "C" void* realloc(void* memory, size_t size) { return counted(__libc_realloc(memory, size)); }
extern "C" void* memalign(size_t alignment, size_t size) { return counted(__libc_memalign(alignment, size)); }
extern "C" void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
extern "C" void* valloc(size_t size) { return memalign(getpagesize(), size); }

extern "C" int posix_memalign(void** result, size_t alignment, size_t size) {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* const memory = memalign(alignment, size);
  if (memory == nullptr) return ENOMEM;
  *result = memory;
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
