#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/base/client_key.h"
#include "core/base/intrusive_list.h"
#include "core/base/recycling_allocator.h"

namespace proxyd {

class Holdings;
class Share;

// Work in progress is given up only for a client that holds less than half as much, counting what it asks
// for. With no margin, equal clients would keep cutting each other off.
constexpr bool outweighs(uint64_t holder, uint64_t claimant) { return holder >= 2 * claimant && holder > 1; }

// Derive from this to hold part of a client's share in a Holdings. Destruction gives it back.
class Holding : private ListNode<Holding> {
 public:
  Holding() = default;
  ~Holding() { release(); }

  uint64_t amount() const { return amount_; }
  void release();

 private:
  friend class Holdings;
  friend class List<Holding, Holding>;

  Share* share_ = nullptr;  // null while the amount is zero
  uint64_t amount_ = 0;
};

// All that one client holds. It exists only while that is more than nothing.
class Share : public ListNode<Share> {
 public:
  Share(Holdings& owner, ClientKey key) : owner_(owner), key_(key) {}

  ClientKey key() const { return key_; }
  uint64_t amount() const { return amount_; }
  Holding& oldest() const { return *holdings_.front(); }
  Holding& newest() const { return *holdings_.back(); }

 private:
  friend class Holding;
  friend class Holdings;

  Holdings& owner_;
  ClientKey key_;
  uint64_t amount_ = 0;
  size_t rank_ = 0;  // its index in the owner's heap
  List<Holding, Holding> holdings_;
};

// How much of one budget each client holds, and who holds most. No operation takes longer than the logarithm
// of the number of clients. It owns no Holding, and those that outlive it hold nothing.
class Holdings : Pinned {
 public:
  Holdings() = default;
  ~Holdings();

  // A holding that changes its client becomes that client's newest.
  void set(Holding& holding, ClientKey key, uint64_t amount);

  uint64_t total() const { return total_; }
  uint64_t held_by(ClientKey key) const;
  // The amount of the whole share that `holding` is part of.
  static uint64_t held_with(const Holding& holding) { return holding.share_ ? holding.share_->amount_ : 0; }
  // These are null if nothing is held.
  const Share* find(ClientKey key) const;
  const Share* largest() const { return heap_.empty() ? nullptr : heap_.front(); }
  // Shares stand in a round, which a new one joins at the back. Passing the turn sends the first there too.
  const Share* next_in_turn() const { return round_.front(); }
  void pass_turn() { round_.push_back(*round_.front()); }

 private:
  friend class Holding;
  using Entry = std::pair<const ClientKey, Share>;

  void resize(Holding& holding, uint64_t amount);
  void remove(Share& share);
  void restore_order(Share& share);
  void swap_ranks(Share& one, Share& other);

  // A tree, since clients choose their keys and could fill one bucket of a hash table.
  std::map<ClientKey, Share, std::less<>, RecyclingAllocator<Entry>> shares_;
  std::vector<Share*> heap_;  // the largest first
  List<Share, Share> round_;
  uint64_t total_ = 0;
};

}  // namespace proxyd
