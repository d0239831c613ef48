#include "services/balance/dns_state_table.h"

#include <algorithm>
#include <unordered_set>

#include "services/balance/hash.h"
#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

uint64_t hash_of(std::string_view source) { return stable_hash(source) | 1U; }

}  // namespace

DnsState DnsStateTable::find(std::string_view source) const {
  const auto* entry = std::ranges::find(entries_, hash_of(source), &Entry::source_hash);
  return entry != entries_.end() ? entry->state : DnsState();
}

void DnsStateTable::put(const ResolvedConfig& resolved, std::string_view source, const DnsState& state) {
  auto* entry = std::ranges::find(entries_, hash_of(source), &Entry::source_hash);
  if (entry == entries_.end()) {
    std::unordered_set<uint64_t> configured;
    for (uint32_t index = 0; index < resolved.size(); ++index)
      configured.insert(hash_of(resolved[index].source.view()));
    entry = std::ranges::find_if(entries_,
                                 [&](const Entry& old) { return !configured.contains(old.source_hash); });
    if (entry == entries_.end()) return;
  }
  publish(entry->source_hash, 0U);
  entry->state = state;
  publish(entry->source_hash, hash_of(source));
}

}  // namespace proxyd::balance
