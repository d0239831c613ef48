#pragma once

#include <cstdint>

#include "core/base/fair_queue.h"
#include "core/io/loop.h"

namespace proxyd::jobs {

// Shares out a quantity, for which clients take turns. One claim alone may be for more than there is.
class FairSemaphore : Pinned {
 public:
  // Gives back what it has when it goes.
  class Permit : public Waiter, public ListNode<Permit> {
   public:
    // `on_recalled` follows only allow_recall(), once the claim has lost what it had.
    Permit(Callback on_granted, Callback on_recalled) : granted_(on_granted), recalled_(on_recalled) {}
    ~Permit() { release(); }

    // In place of what it had. If not at once, its callback follows.
    bool ask(FairSemaphore& semaphore, ClientKey client, uint64_t amount);
    // For a granted claim whose true size has come to light. It may overdraw.
    void resize(uint64_t amount);
    // For a granted claim that moves a body at a client's pace. Once a fast client would have taken that
    // body, the claim gives way to any that waits.
    void allow_recall(uint64_t body_size);
    void release();

   private:
    friend FairSemaphore;

    void become_recallable();
    void let_go();

    FairSemaphore* semaphore_ = nullptr;
    ClientKey client_ = 0;
    uint64_t wanted_ = 0;
    proxyd::Holding held_;
    io::Deferred granted_;
    io::Deferred recalled_;
    Timer grace_{Callback::to<&Permit::become_recallable>(this)};
  };

  FairSemaphore(io::Loop& loop, uint64_t total) : loop_(loop), total_(total) {}

 private:
  bool has_room_for(uint64_t amount) const {
    return holdings_.total() == 0 || holdings_.total() + amount <= total_;
  }
  void serve_waiting();
  // Takes a claim back from the client that holds most. False if none may be recalled.
  bool recall_one();

  io::Loop& loop_;
  uint64_t total_;
  Holdings holdings_;
  FairQueue<Permit> waiting_;
  List<Permit, Permit> recallable_;
};

}  // namespace proxyd::jobs
