#pragma once

#include "core/base/recycler.h"
#include "core/base/usage_tracker.h"
#include "protocol/http/fault.h"

namespace proxyd::frontend {

// What holds a claim on a RequestBudget: a request, or the start of one.
class Evictable {
 public:
  enum class Progress : uint8_t {
    normal,
    unfinished_head,  // for less than a second so far
    lagging,
  };

  virtual Progress progress() const = 0;
  // Ends the request. Its memory must come free whatever its client does.
  virtual void evict(const http::Fault& fault) = 0;

 protected:
  ~Evictable() = default;
};

// A worker's room for something that requests hold and that cannot go to disk. When it is full, requests
// whose clients lag give way, and then those of the address that holds most.
class RequestBudget : Pinned {
 public:
  class Claim : UsageEntry, ListNode<Claim>, public Pooled {
   public:
    explicit Claim(Evictable& holder) : holder_(holder) {}

    using UsageEntry::amount;
    void release() {
      UsageEntry::release();
      ListNode<Claim>::unlink();
    }

   private:
    friend class RequestBudget;
    friend class List<Claim, Claim>;

    Evictable& holder_;
  };

  // Those that give way are told `eviction`.
  explicit RequestBudget(const http::Fault& eviction) : eviction_(eviction) {}

  void set_limit(uint64_t limit) { limit_ = limit; }
  // False if the claim has grown, and no room could be made for it. It is counted all the same, until it is
  // released.
  bool resize(Claim& claim, ClientKey client, uint64_t amount);

 private:
  Claim* find_stalled(const Claim& claimant);
  Claim* find_heaviest(const Claim& claimant) const;

  const http::Fault& eviction_;
  uint64_t limit_ = 0;
  UsageTracker usage_;
  List<Claim, Claim> claims_;  // those that were looked at longest ago first
};

}  // namespace proxyd::frontend
