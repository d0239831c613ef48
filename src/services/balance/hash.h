#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

// These hashes are the same in every build and on every machine, so ip_hash keeps clients on their servers
// across restarts.
namespace proxyd::balance {

// SplitMix64's finaliser.
constexpr uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111eb;
  return value ^ (value >> 31U);
}

constexpr uint64_t stable_hash(std::string_view text) {
  uint64_t hash = text.size();
  for (const char byte : text) hash = mix(hash + static_cast<uint8_t>(byte));
  return hash;
}

// Weighted rendezvous hashing: for each key, each candidate draws an exponential time with its weight as the
// rate, and the earliest time wins. So raising one weight moves keys only to that candidate. `weight` must
// not be 0.
inline double rendezvous_time(uint64_t key_hash, uint64_t candidate_hash, uint32_t weight) {
  const double uniform = static_cast<double>((mix(key_hash ^ candidate_hash) >> 11U) + 1) * 0x1p-53;
  return -std::log(uniform) / weight;
}

}  // namespace proxyd::balance
