#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/base/client_key.h"
#include "core/base/intrusive_list.h"
#include "core/base/recycling_allocator.h"

namespace proxyd {

class UsageTracker;
class ClientUsage;

// Whether a client that holds `holder` should lose work in progress to a client that would hold `claimant`,
// counting its new request. The holder must have at least twice as much. Without that margin, equal clients
// would keep cutting each other off.
constexpr bool may_preempt(uint64_t holder, uint64_t claimant) {
  return holder >= 2 * claimant && holder > 1;
}

// Derive from this to count an amount against a client in a UsageTracker. Destruction releases the amount.
class UsageEntry : private ListNode<UsageEntry> {
 public:
  UsageEntry() = default;
  ~UsageEntry() { release(); }

  uint64_t amount() const { return amount_; }
  void release();

 private:
  friend class UsageTracker;
  friend class List<UsageEntry, UsageEntry>;

  ClientUsage* client_ = nullptr;  // null while the amount is zero
  uint64_t amount_ = 0;
};

// One client's total in a UsageTracker, and its entries. It exists only while the total is above zero.
class ClientUsage : public ListNode<ClientUsage> {
 public:
  ClientUsage(UsageTracker& owner, ClientKey key) : owner_(owner), key_(key) {}

  ClientKey key() const { return key_; }
  uint64_t amount() const { return amount_; }
  UsageEntry& oldest() const { return *entries_.front(); }
  UsageEntry& newest() const { return *entries_.back(); }

 private:
  friend class UsageEntry;
  friend class UsageTracker;

  UsageTracker& owner_;
  ClientKey key_;
  uint64_t amount_ = 0;
  size_t heap_index_ = 0;  // the index in the owner's heap
  List<UsageEntry, UsageEntry> entries_;
};

// Tracks how much of one budget each client holds, and which client holds most. Operations take at most
// logarithmic time in the number of clients. It does not own the entries, and its destruction releases any
// that remain.
class UsageTracker : Pinned {
 public:
  UsageTracker() = default;
  ~UsageTracker();

  // An entry that moves to another client becomes that client's newest.
  void set(UsageEntry& entry, ClientKey key, uint64_t amount);

  uint64_t total() const { return total_; }
  uint64_t held_by(ClientKey key) const;
  // The total of the client that `entry` belongs to.
  static uint64_t client_total(const UsageEntry& entry) { return entry.client_ ? entry.client_->amount_ : 0; }
  // These are null if nothing is held.
  const ClientUsage* find(ClientKey key) const;
  const ClientUsage* largest() const { return heap_.empty() ? nullptr : heap_.front(); }
  // Clients are kept in round-robin order. A new client joins at the back, and pass_turn() moves the first
  // client there.
  const ClientUsage* next_in_turn() const { return rotation_.front(); }
  void pass_turn() { rotation_.push_back(*rotation_.front()); }

 private:
  friend class UsageEntry;
  using MapValue = std::pair<const ClientKey, ClientUsage>;

  void resize(UsageEntry& entry, uint64_t amount);
  void remove(ClientUsage& client);
  void restore_order(ClientUsage& client);
  void swap_in_heap(ClientUsage& one, ClientUsage& other);

  // A tree, since clients choose their keys and could fill one bucket of a hash table.
  std::map<ClientKey, ClientUsage, std::less<>, RecyclingAllocator<MapValue>> clients_;
  std::vector<ClientUsage*> heap_;  // the largest first
  List<ClientUsage, ClientUsage> rotation_;
  uint64_t total_ = 0;
};

}  // namespace proxyd
