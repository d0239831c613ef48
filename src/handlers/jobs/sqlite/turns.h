#pragma once

#include <algorithm>
#include <map>

#include "handlers/jobs/store.h"

namespace proxyd::jobs::sqlite {

// Orders the due jobs of one priority by start-time fair queueing, where a "turn" is a virtual start time. A
// job's turn follows its client's last turn, or the turn being served if that is later. A new client
// therefore waits for at most one job of each other client.
class FairTurns {
 public:
  int64_t current() const { return current_; }
  int64_t next_for(ClientKey client) {
    int64_t& last = last_.try_emplace(client, current_).first->second;
    return last = std::max(last, current_) + 1;
  }
  void serve(int64_t turn) { current_ = std::max(current_, turn); }

  // Call for each job that already has a turn when the store opens.
  void restore(ClientKey client, int64_t turn) {
    current_ = last_.empty() ? turn - 1 : std::min(current_, turn - 1);
    int64_t& last = last_.try_emplace(client, turn).first->second;
    last = std::max(last, turn);
  }

  // Forgets clients whose turns have all been served. The cost is amortised over the turns assigned.
  void prune() {
    if (last_.size() <= 2 * size_when_pruned_) return;
    std::erase_if(last_, [this](const auto& entry) { return entry.second <= current_; });
    size_when_pruned_ = last_.size();
  }

 private:
  int64_t current_ = kFirstTurn;
  std::map<ClientKey, int64_t> last_;
  size_t size_when_pruned_ = 0;
};

}  // namespace proxyd::jobs::sqlite
