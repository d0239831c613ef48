#include "services/balance/name_notes.h"

#include <algorithm>
#include <unordered_set>

#include "services/balance/hash.h"
#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

uint64_t hash_of(std::string_view source) { return stable_hash(source) | 1U; }

}  // namespace

NameNote NameNotes::find(std::string_view source) const {
  const auto* entry = std::ranges::find(entries_, hash_of(source), &Entry::source_hash);
  return entry != entries_.end() ? entry->note : NameNote();
}

void NameNotes::put(const Plan& plan, std::string_view source, const NameNote& note) {
  auto* entry = std::ranges::find(entries_, hash_of(source), &Entry::source_hash);
  if (entry == entries_.end()) {
    std::unordered_set<uint64_t> planned;
    for (uint32_t index = 0; index < plan.size(); ++index) planned.insert(hash_of(plan[index].source.view()));
    entry =
        std::ranges::find_if(entries_, [&](const Entry& old) { return !planned.contains(old.source_hash); });
    if (entry == entries_.end()) return;
  }
  publish(entry->source_hash, 0U);
  entry->note = note;
  publish(entry->source_hash, hash_of(source));
}

}  // namespace proxyd::balance
