#include "handlers/backend/split.h"

#include <algorithm>

#include "core/base/text.h"
#include "services/balance/hash.h"

namespace proxyd::backend {
namespace {

constexpr uint32_t kLargestShare = 1'000'000;

bool is_percentage(const config::Node& node) { return trim(node.text).ends_with('%'); }

std::optional<uint32_t> read_share(config::Binder& binder, const config::Node& node) {
  if (!binder.expect_scalar(node, "a share, such as 5 or 5%")) return std::nullopt;
  std::string_view digits = trim(node.text);
  if (is_percentage(node)) digits = trim(digits.substr(0, digits.size() - 1));
  const std::optional<uint64_t> weight = parse_decimal(digits);
  if (weight && *weight <= kLargestShare) return static_cast<uint32_t>(*weight);
  binder.refuse(
      node,
      concat("is not a whole number from 0 to ", kLargestShare,
             digits.find('.') != std::string_view::npos ? ": for half a percent, write 995 and 5" : ""));
  return std::nullopt;
}

// Returns nothing after a mistake.
std::optional<size_t> read_backend(config::Binder& binder, const config::Entry& entry,
                                   const config::Type<size_t>& backend_reference) {
  size_t index = 0;
  backend_reference.read(binder, *config::make_scalar(entry.key, entry.at), index);
  const std::vector<config::Backend>& backends = binder.config().backends;
  return index < backends.size() ? std::optional(index) : std::nullopt;
}

}  // namespace

std::vector<Share> read_shares(config::Binder& binder, const config::Node& map,
                               const config::Type<size_t>& backend_reference) {
  std::vector<Share> shares;
  uint64_t total = 0;
  bool are_all_read = true;
  for (const config::Entry& entry : map.entries) {
    const std::optional<size_t> backend = read_backend(binder, entry, backend_reference);
    const std::optional<uint32_t> weight = read_share(binder, *entry.value);
    are_all_read = are_all_read && backend && weight;
    if (!backend || weight.value_or(0) == 0) continue;
    total += *weight;
    // Two spellings of one address are one backend.
    const auto same = std::ranges::find(shares, *backend, &Share::backend);
    if (same != shares.end()) {
      same->weight += *weight;
    } else {
      shares.push_back({*backend, *weight, balance::stable_hash(binder.config().backends[*backend].name)});
    }
  }
  if (!are_all_read) return shares;
  const auto has_percent_sign = [](const config::Entry& entry) { return is_percentage(*entry.value); };
  if (total == 0) {
    binder.mistake(map.at, "at least one backend needs a share above 0, as in {blue: 95, green: 5}");
  } else if (total != 100 && std::ranges::any_of(map.entries, has_percent_sign)) {
    binder.warn(map.at, "these percentages do not add up to 100, so each is taken as a part of their sum");
  }
  return shares;
}

const Share& share_for(std::span<const Share> shares, uint64_t key_hash) {
  return *std::ranges::min_element(shares, {}, [key_hash](const Share& share) {
    return balance::rendezvous_time(key_hash, share.name_hash, share.weight);
  });
}

const Share& largest_share(std::span<const Share> shares) {
  return *std::ranges::max_element(shares, {}, &Share::weight);
}

}  // namespace proxyd::backend
