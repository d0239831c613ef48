// For LD_PRELOAD. Makes proxyd's loops wake late, and reorders what different sockets report in one turn. A
// busy machine does both now and then, so a test that fails with this shim is likely to have a race.
#include <dlfcn.h>
#include <liburing.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <random>
#include <span>
#include <string_view>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr Milliseconds kLongestDelay{40};
// Delays take at most this share of the time, so that a large transfer still ends soon.
constexpr double kShareOfTime = 0.6;
constexpr unsigned kMostSwaps = 4096;

// A test's other programs inherit the shim too. A worker's name starts in the same way.
const bool is_proxyd = std::string_view(program_invocation_short_name).starts_with("proxyd");

std::minstd_rand& dice() {
  thread_local std::minstd_rand engine(std::random_device{}());
  return engine;
}

// Returns true if it slept.
bool maybe_sleep() {
  thread_local Milliseconds credit{};
  thread_local Clock::time_point last;
  if (!is_proxyd) return false;
  const Clock::time_point now = Clock::now();
  credit = std::min<Milliseconds>(credit + (now - last) * kShareOfTime, 10 * kLongestDelay);
  last = now;
  if (credit.count() <= 0 || dice()() % 2 == 0) return false;
  const double share = std::uniform_real_distribution<>()(dice());
  const Milliseconds delay = kLongestDelay * share * share * share;
  std::this_thread::sleep_for(delay);
  credit -= delay;
  return true;
}

// A socket's own receives keep their order, and so does every other kind of completion.
void reorder_receives(io_uring& ring) {
  const unsigned count = io_uring_cq_ready(&ring);
  const auto entry = [&](unsigned index) {
    return &ring.cq.cqes[(*ring.cq.khead + index) & ring.cq.ring_mask];
  };
  for (unsigned left = count > 1 ? std::min(count * count, kMostSwaps) : 0; left > 0; --left) {
    const auto index = static_cast<unsigned>(dice()() % (count - 1));
    io_uring_cqe& first = *entry(index);
    io_uring_cqe& second = *entry(index + 1);
    if (first.user_data == second.user_data || (first.flags & second.flags & IORING_CQE_F_BUFFER) == 0)
      continue;
    std::swap(first.user_data, second.user_data);
    std::swap(first.res, second.res);
    std::swap(first.flags, second.flags);
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int epoll_wait(int epoll, epoll_event* events, int most, int timeout_ms) {
  static const auto real = reinterpret_cast<decltype(&epoll_wait)>(dlsym(RTLD_NEXT, "epoll_wait"));
  const int count = real(epoll, events, most, timeout_ms);
  if (count <= 0 || count == most || !maybe_sleep()) return count;
  epoll_event* end = events + count;
  const int later = std::max(real(epoll, end, most - count, 0), 0);
  for (const epoll_event event : std::span(end, static_cast<size_t>(later))) {
    epoll_event* const same =
        std::find_if(events, end, [&](const epoll_event& each) { return each.data.u64 == event.data.u64; });
    if (same != end) {
      same->events |= event.events;
    } else {
      *end++ = event;
    }
  }
  std::shuffle(events, end, dice());
  return static_cast<int>(end - events);
}

extern "C" int io_uring_submit_and_wait_timeout(io_uring* ring, io_uring_cqe** first, unsigned least,
                                                __kernel_timespec* timeout, sigset_t* signals) {
  static const auto real = reinterpret_cast<decltype(&io_uring_submit_and_wait_timeout)>(
      dlsym(RTLD_NEXT, "io_uring_submit_and_wait_timeout"));
  const int result = real(ring, first, least, timeout, signals);
  if (io_uring_cq_ready(ring) == 0 || !maybe_sleep()) return result;
  io_uring_get_events(ring);
  reorder_receives(*ring);
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
