#pragma once

#include <cstdint>
#include <initializer_list>

#include "core/base/units.h"

namespace proxyd::sim {

// A seeded random number generator. It is SplitMix64, because the standard distributions differ between
// libraries. Never draw twice among one call's arguments, because the compiler chooses their order.
class Rng {
 public:
  explicit Rng(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  // Both ends are included.
  size_t between(size_t least, size_t most) { return least + next() % (most - least + 1); }
  bool one_in(size_t odds) { return next() % odds == 0; }
  Duration up_to(Duration most) { return Duration(between(0, most.count())); }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[next() % choices.size()];
  }

 private:
  uint64_t state_;
};

}  // namespace proxyd::sim
