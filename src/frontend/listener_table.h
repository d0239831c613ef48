#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "frontend/context.h"

namespace proxyd::frontend {

// Carries a worker's listeners through reloads. Connections follow their listener's settings for as long as
// it would let them all in. Otherwise they drain, and are closed after `drain_timeout`.
class ListenerTable : Pinned {
 public:
  // The state for new connections to one address.
  using CurrentState = std::shared_ptr<ListenerState>;

  explicit ListenerTable(Context& context) : context_(context) {}

  void apply(const ConfigSnapshot& snapshot);
  // For a listener of the last snapshot. A later one that drops the address leaves the slot as it is.
  std::shared_ptr<const CurrentState> current_state_of(const config::Address& address) const {
    return current_states_.at(address.to_string());
  }

 private:
  using Listeners = std::vector<const config::Listener*>;

  struct Entry {
    std::shared_ptr<ListenerState> state;
    Instant deadline;  // for its connections, once it is not open
  };

  void update_entry(Entry& entry, const ConfigSnapshot& snapshot, const Listeners& added);
  void copy_settings(ListenerState& state, const config::Listener& listener, const ConfigSnapshot& snapshot);
  void inherit_client_ca(ListenerState& state, const ConfigSnapshot& snapshot);
  void sweep();

  Context& context_;
  std::map<std::string, std::shared_ptr<CurrentState>> current_states_;  // by address
  std::vector<Entry> entries_;  // every state that a slot or a connection holds
  Timer sweep_{Callback::to<&ListenerTable::sweep>(this)};
};

}  // namespace proxyd::frontend
