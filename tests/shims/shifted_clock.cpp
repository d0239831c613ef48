// For LD_PRELOAD. Adds to the time of day the seconds in the file $SHIFTED_CLOCK, as one native 64-bit
// number, which a test may change at any time.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

// Null while the program is being loaded.
const std::atomic<int64_t>* shift = nullptr;

[[gnu::constructor]] void map_shift() {
  const char* path = std::getenv("SHIFTED_CLOCK");
  if (path == nullptr) return;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  void* const mapped = mmap(nullptr, sizeof(*shift), PROT_READ, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) std::abort();
  close(file);
  shift = static_cast<const std::atomic<int64_t>*>(mapped);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (shift != nullptr && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) time->tv_sec += *shift;
  return result;
}

extern "C" int gettimeofday(timeval* time, void* zone) {
  const auto result = static_cast<int>(syscall(SYS_gettimeofday, time, zone));
  if (shift != nullptr) time->tv_sec += *shift;
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
