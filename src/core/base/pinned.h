#pragma once

namespace proxyd {

// Base class of objects that others point at, and that therefore cannot be copied or moved.
class Pinned {
 public:
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

 protected:
  Pinned() = default;
  ~Pinned() = default;
};

}  // namespace proxyd
