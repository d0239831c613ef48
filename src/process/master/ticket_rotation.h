#pragma once

#include "core/io/loop.h"
#include "core/ipc/ticket_keys.h"
#include "services/control/handover.h"

namespace proxyd::master {

// Creates the first key for TLS session tickets, and rotates the keys when that is due.
class TicketRotation : Pinned {
 public:
  TicketRotation(io::Loop& loop, ipc::TicketKeys& keys) : loop_(loop), keys_(keys) { check(); }

  Json save(control::HandoverWriter& handover) const;
  // Copies the saved keys into a new segment, so that TLS sessions still resume.
  void restore(const Json& saved, const control::HandoverReader& handover);

 private:
  static constexpr Duration kInterval = std::chrono::minutes(1);

  void check() {
    keys_.rotate_if_due(loop_.now());
    loop_.arm(timer_, kInterval);
  }

  io::Loop& loop_;
  ipc::TicketKeys& keys_;
  Timer timer_{Callback::to<&TicketRotation::check>(this)};
};

}  // namespace proxyd::master
