#include "services/balance/sizing/target_key.h"

#include <algorithm>

#include "core/base/text.h"
#include "services/balance/hash.h"

namespace proxyd::balance {

TargetKey target_key_of(std::string_view method, std::string_view target) {
  constexpr size_t kLongestHashed = 256;
  constexpr int kDigitsOfAnId = 3;
  uint64_t hash = stable_hash(method);
  for (target = target.substr(0, kLongestHashed); !target.empty();) {
    const std::string_view word = target.substr(0, target.find_first_of("/?&=."));
    hash = mix(hash + (std::ranges::count_if(word, is_digit) < kDigitsOfAnId ? stable_hash(word) : 1));
    target.remove_prefix(std::min(word.size() + 1, target.size()));
  }
  return static_cast<TargetKey>(hash);
}

}  // namespace proxyd::balance
