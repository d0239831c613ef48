#include "services/certificates/table.h"

#include <utility>

#include "config/acme.h"

namespace proxyd::certificates {

void Table::apply(Update update) {
  for (Entry& entry : update.entries) {
    // There is room for the names of the current config, and of one that is being prepared.
    if (entries_.size() >= 2 * config::kMostAutomaticNames && !entries_.contains(entry.name)) continue;
    Entry& known = entries_.try_emplace(entry.name, Entry{.name = entry.name}).first->second;
    if (update.is_provisional) {
      if (!known.issued) known.issued = std::move(entry.issued);
      continue;
    }
    if (!entry.issued) entry.issued = std::move(known.issued);
    if (!entry.challenge) entry.challenge = std::move(known.challenge);
    known = std::move(entry);
  }
}

void Table::keep_only(const std::vector<std::string>& names) {
  auto before = std::exchange(entries_, {});
  for (const std::string& name : names) entries_.insert(before.extract(name));
}

const Entry& Table::find(const std::string& name) const {
  static const Entry kUnknown;
  const auto found = entries_.find(name);
  return found != entries_.end() ? found->second : kUnknown;
}

Update Table::snapshot() const {
  Update update;
  update.entries.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) update.entries.push_back(entry);
  return update;
}

}  // namespace proxyd::certificates
