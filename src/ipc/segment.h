#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/result.h"
#include "base/units.h"
#include "os/fd.h"

namespace proxyd::ipc {

// Raise this with any change to what lies in shared memory. Builds that differ in it cannot run side by side.
inline constexpr uint32_t kLayoutVersion = 1;

struct Region {
  size_t offset;
  size_t size;
};

// Regions are far larger than they usually need to be: only the pages that are touched take memory.
inline constexpr Region kRosterRegion{0, 2 * kMiB};
inline constexpr Region kAddressRegion{2 * kMiB, 126 * kMiB};
inline constexpr size_t kSegmentSize = kAddressRegion.offset + kAddressRegion.size;

// The memory that all of a daemon's processes share. It starts as zeros.
class Segment {
 public:
  static Result<Segment> create();
  static Result<Segment> attach(os::Fd file);

  Segment(Segment&& other) noexcept
      : file_(std::move(other.file_)), base_(std::exchange(other.base_, nullptr)) {}
  Segment& operator=(Segment&&) = delete;
  ~Segment();

  int fd() const { return file_.get(); }

  template <class Layout, const Region& Where>
  Layout& view() const {
    static_assert(sizeof(Layout) <= Where.size);
    return *reinterpret_cast<Layout*>(base_ + Where.offset);
  }

 private:
  Segment(os::Fd file, std::byte* base) : file_(std::move(file)), base_(base) {}

  os::Fd file_;
  std::byte* base_;
};

}  // namespace proxyd::ipc
