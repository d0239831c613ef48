#pragma once

#include <cstdint>

#include "core/base/fair_queue.h"
#include "core/io/loop.h"

namespace proxyd::jobs {

// A weighted semaphore that serves waiting clients round-robin. A permit larger than the total is granted
// when no other permit is held.
class FairSemaphore : Pinned {
 public:
  // A request for part of the semaphore, and then the hold on that part. Destruction releases it.
  class Permit : public Waiter, public ListNode<Permit> {
   public:
    // `on_revoked` is called only after allow_revocation(), when the permit has already lost its amount.
    Permit(Callback on_granted, Callback on_revoked) : granted_(on_granted), revoked_(on_revoked) {}
    ~Permit() { release(); }

    // Releases any amount held, and requests `amount`. Returns true if it is granted at once; otherwise
    // `on_granted` is called later.
    bool acquire(FairSemaphore& semaphore, ClientKey client, uint64_t amount);
    // Changes the amount of a granted permit once its real size is known. This may exceed the total.
    void resize(uint64_t amount);
    // For a granted permit whose body moves at a client's pace. After the time that a fast client would need
    // for the body, the permit can be revoked in favour of a waiter.
    void allow_revocation(uint64_t body_size);
    void release();

   private:
    friend FairSemaphore;

    void become_revocable();
    void reset();

    FairSemaphore* semaphore_ = nullptr;
    ClientKey client_ = 0;
    uint64_t wanted_ = 0;
    proxyd::UsageEntry held_;
    io::Deferred granted_;
    io::Deferred revoked_;
    Timer grace_{Callback::to<&Permit::become_revocable>(this)};
  };

  FairSemaphore(io::Loop& loop, uint64_t total) : loop_(loop), total_(total) {}

 private:
  bool has_room_for(uint64_t amount) const {
    return usage_.total() == 0 || usage_.total() + amount <= total_;
  }
  void serve_waiting();
  // Revokes a permit of the client that holds the most. Returns false if no permit is revocable.
  bool revoke_one();

  io::Loop& loop_;
  uint64_t total_;
  UsageTracker usage_;
  FairQueue<Permit> waiting_;
  List<Permit, Permit> revocable_;
};

}  // namespace proxyd::jobs
