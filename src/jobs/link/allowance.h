#pragma once

#include <cstdint>

#include "base/intrusive_list.h"
#include "io/loop.h"

namespace proxyd::jobs {

// Shares out a quantity, first come first served. One claim alone may be for more than there is.
class Allowance : Pinned {
 public:
  // Gives back what it has when it goes.
  class Claim : public ListNode<Claim> {
   public:
    explicit Claim(Callback on_granted) : granted_(on_granted) {}
    ~Claim() { release(); }

    // In place of what it had. If not at once, its callback follows.
    bool ask(Allowance& allowance, uint64_t amount);
    // For a granted claim whose true size has come to light. It may overdraw.
    void resize(uint64_t amount);
    void release();

   private:
    friend Allowance;

    Allowance* allowance_ = nullptr;
    uint64_t amount_ = 0;
    io::Deferred granted_;
  };

  Allowance(io::Loop& loop, uint64_t total) : loop_(loop), total_(total) {}

 private:
  bool has_room_for(uint64_t amount) const { return taken_ == 0 || taken_ + amount <= total_; }
  void serve_waiting();

  io::Loop& loop_;
  uint64_t total_;
  uint64_t taken_ = 0;
  List<Claim, Claim> waiting_;
};

}  // namespace proxyd::jobs
