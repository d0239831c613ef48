#pragma once

#include "services/fleet/outbox.h"
#include "services/fleet/pacer.h"
#include "services/fleet/session.h"

namespace proxyd::fleet {

// Publishes the charges in the Outbox, for as long as one session lasts.
class ChargeSender : Pinned {
 public:
  ChargeSender(io::Loop& loop, Outbox& outbox, Session& session)
      : loop_(loop), outbox_(outbox), session_(session) {}

  // Call this whenever the Outbox may have new charges.
  void advance();

 private:
  void send();

  io::Loop& loop_;
  Outbox& outbox_;
  Session& session_;
  io::Task sending_;
  Pacer pacer_{loop_, Callback::to<&ChargeSender::send>(this)};
};

}  // namespace proxyd::fleet
