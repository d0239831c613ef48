#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/os/fd.h"

namespace proxyd::ipc {

// A range of bytes within the segment.
struct Region {
  size_t offset;
  size_t size;
};

// Regions are far larger than they usually need to be: only the pages that are touched take memory.
inline constexpr Region kWorkerTableRegion{0, kMiB};
inline constexpr Region kTicketKeyRegion{kMiB, 60 * kKiB};
inline constexpr Region kCacheEpochRegion{kMiB + 60 * kKiB, 2 * kKiB};
inline constexpr Region kCacheUsageRegion{kMiB + 62 * kKiB, 2 * kKiB};
inline constexpr Region kJobRegion{kMiB + 64 * kKiB, 960 * kKiB};
inline constexpr Region kAddressRegion{2 * kMiB, 138 * kMiB};
inline constexpr Region kRateKeyRegion{140 * kMiB, 4 * kMiB};
inline constexpr Region kDirectoryRegion{144 * kMiB, 16 * kMiB};
inline constexpr Region kFleetRegion{160 * kMiB, 8 * kMiB};
inline constexpr Region kMetricsRegion{168 * kMiB, 48 * kMiB};
// Every process maps the regions above. Those below are mapped one Window at a time, by the processes that
// use them.
inline constexpr size_t kMappedSize = kMetricsRegion.offset + kMetricsRegion.size;
inline constexpr Region kBackendRegion{kMappedSize, 576 * kGiB};
inline constexpr Region kCacheRegion{kBackendRegion.offset + kBackendRegion.size, 64 * kKiB* kGiB};
inline constexpr size_t kSegmentSize = kCacheRegion.offset + kCacheRegion.size;

// A mapping of part of the segment.
class Window {
 public:
  static Result<Window> map(int file, Region region);

  Window(Window&& other) noexcept : base_(std::exchange(other.base_, nullptr)), size_(other.size_) {}
  Window& operator=(Window&&) = delete;
  ~Window();

  template <class Layout>
  Layout& view(size_t offset = 0) const {
    return *reinterpret_cast<Layout*>(base_ + offset);
  }

 private:
  Window(std::byte* base, size_t size) : base_(base), size_(size) {}

  std::byte* base_;
  size_t size_;
};

// The memory that all of a daemon's processes share. It starts as zeros.
class Segment {
 public:
  static Result<Segment> create();
  static Result<Segment> attach(os::Fd file);

  int fd() const { return file_.get(); }

  template <class Layout, const Region& Where>
  Layout& view() const {
    static_assert(sizeof(Layout) <= Where.size && Where.offset + Where.size <= kMappedSize);
    return mapped_.view<Layout>(Where.offset);
  }

  Result<Window> map(Region region) const;
  // Zeroes the region and releases its memory.
  Result<> erase(Region region) const;

 private:
  Segment(os::Fd file, size_t size, Window mapped)
      : file_(std::move(file)), size_(size), mapped_(std::move(mapped)) {}

  os::Fd file_;
  size_t size_;  // less than kSegmentSize only under RLIMIT_FSIZE
  Window mapped_;
};

}  // namespace proxyd::ipc
