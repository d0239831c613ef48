#pragma once

#include <array>

#include "services/balance/plan.h"

namespace proxyd::balance {

// A NameNote for each name in a plan. All zeros is an empty table. Everything here needs the board's lock.
class NameNotes {
 public:
  // A blank one if there is none.
  NameNote find(std::string_view source) const;
  void put(const Plan& plan, std::string_view source, const NameNote& note);

 private:
  struct Entry {
    uint64_t source_hash;  // 0 while free; written last
    NameNote note;
  };

  std::array<Entry, kMostServers> entries_;
};

}  // namespace proxyd::balance
