#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "frontend/context.h"

namespace proxyd::frontend {

// Tracks a worker's listeners across reloads. Existing connections take on their listener's new settings if
// it would still accept them all. Otherwise they drain, and are closed after `drain_timeout`.
class ListenerTable : Pinned {
 public:
  // The state for new connections to one address.
  using CurrentState = std::shared_ptr<ListenerState>;

  explicit ListenerTable(Context& context) : context_(context) {}

  void apply(const ConfigSnapshot& snapshot);
  // `address` must be a listener of the last snapshot. If a later snapshot drops it, the result keeps its
  // value.
  std::shared_ptr<const CurrentState> current_state_of(const config::Address& address) const {
    return current_states_.at(address.to_string());
  }

 private:
  using Listeners = std::vector<const config::Listener*>;

  struct Entry {
    std::shared_ptr<ListenerState> state;
    Instant deadline;  // when its connections are closed, once it is not open
  };

  void update_entry(Entry& entry, const ConfigSnapshot& snapshot, const Listeners& added);
  void copy_settings(ListenerState& state, const config::Listener& listener, const ConfigSnapshot& snapshot);
  void inherit_client_ca(ListenerState& state, const ConfigSnapshot& snapshot);
  void sweep();

  Context& context_;
  std::map<std::string, std::shared_ptr<CurrentState>> current_states_;  // by address
  std::vector<Entry> entries_;  // every state that is current or that a connection holds
  Timer sweep_{Callback::to<&ListenerTable::sweep>(this)};
};

}  // namespace proxyd::frontend
