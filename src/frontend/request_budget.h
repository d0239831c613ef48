#pragma once

#include "core/base/recycler.h"
#include "core/base/usage_tracker.h"
#include "protocol/http/fault.h"

namespace proxyd::frontend {

// The holder of a claim on a RequestBudget: a request, or a head that is still arriving.
class Evictable {
 public:
  enum class Progress : uint8_t {
    normal,
    unfinished_head,  // the head has been arriving for less than a second
    lagging,
  };

  virtual Progress progress() const = 0;
  // Ends the request. Its memory must be freed without waiting for the client.
  virtual void evict(const http::Fault& fault) = 0;

 protected:
  ~Evictable() = default;
};

// A per-worker budget for a resource that requests hold and that cannot spill to disk. When it is full,
// requests whose clients lag are evicted first, and then those of the address that holds most.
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

  // Evicted requests fail with `eviction`.
  explicit RequestBudget(const http::Fault& eviction) : eviction_(eviction) {}

  void set_limit(uint64_t limit) { limit_ = limit; }
  // Returns false if the claim has grown and no room could be made for it. The claim still counts until it is
  // released.
  bool resize(Claim& claim, ClientKey client, uint64_t amount);

 private:
  Claim* find_stalled(const Claim& claimant);
  Claim* find_heaviest(const Claim& claimant) const;

  const http::Fault& eviction_;
  uint64_t limit_ = 0;
  UsageTracker usage_;
  List<Claim, Claim> claims_;  // least recently scanned first
};

}  // namespace proxyd::frontend
