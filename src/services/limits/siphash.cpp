#include "services/limits/siphash.h"

#include <endian.h>

#include <bit>
#include <cstring>

namespace proxyd::limits {
namespace {

class SipState {
 public:
  explicit SipState(const SipKey& key)
      : v0_(key[0] ^ 0x736f6d6570736575U),
        v1_(key[1] ^ 0x646f72616e646f6dU),
        v2_(key[0] ^ 0x6c7967656e657261U),
        v3_(key[1] ^ 0x7465646279746573U) {}

  void absorb(uint64_t word) {
    v3_ ^= word;
    round();
    round();
    v0_ ^= word;
  }

  uint64_t finish() {
    v2_ ^= 0xffU;
    for (int count = 0; count < 4; ++count) round();
    return v0_ ^ v1_ ^ v2_ ^ v3_;
  }

 private:
  void round() {
    v0_ += v1_;
    v2_ += v3_;
    v1_ = std::rotl(v1_, 13) ^ v0_;
    v3_ = std::rotl(v3_, 16) ^ v2_;
    v0_ = std::rotl(v0_, 32) + v3_;
    v2_ += v1_;
    v1_ = std::rotl(v1_, 17) ^ v2_;
    v3_ = std::rotl(v3_, 21) ^ v0_;
    v2_ = std::rotl(v2_, 32);
  }

  uint64_t v0_;
  uint64_t v1_;
  uint64_t v2_;
  uint64_t v3_;
};

}  // namespace

uint64_t siphash(const SipKey& key, std::string_view text) {
  SipState state(key);
  uint64_t last = uint64_t{text.size()} << 56U;
  for (uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    state.absorb(le64toh(word));
  }
  for (size_t at = 0; at < text.size(); ++at) last |= uint64_t{static_cast<uint8_t>(text[at])} << (8 * at);
  state.absorb(last);
  return state.finish();
}

}  // namespace proxyd::limits
