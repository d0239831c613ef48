#include "handlers/jobs/sqlite/shares.h"

namespace proxyd::jobs::sqlite {

ClientShares::Usage ClientShares::of(ClientKey client) const {
  const auto found = usages_.find(client);
  return found != usages_.end() ? found->second : Usage();
}

uint64_t ClientShares::excess_over(uint64_t share) const {
  uint64_t excess = 0;
  for (auto size = sizes_.rbegin(); size != sizes_.rend() && *size > share; ++size) excess += *size - share;
  return excess;
}

void ClientShares::replace(ClientKey client, Usage before, Usage after) {
  const auto [entry, is_new] = usages_.try_emplace(client);
  Usage& usage = entry->second;
  if (!is_new) sizes_.erase(sizes_.find(usage.bytes));
  usage = {usage.jobs - before.jobs + after.jobs, usage.bytes - before.bytes + after.bytes};
  if (usage.bytes > 0) {
    sizes_.insert(usage.bytes);
  } else {
    usages_.erase(entry);
  }
}

}  // namespace proxyd::jobs::sqlite
