#pragma once

#include <functional>

#include "process/manager/acme/order.h"
#include "process/manager/authority.h"
#include "process/manager/name_solver.h"

namespace proxyd::manager {

// One attempt to get a name's certificate from the authority, by a new order or a stored one. It stores each
// step that a restart must not repeat, and leaves the certificate or the backoff in the StoredName, unsaved.
// Destruction cancels it.
class Attempt final : Pinned, Order::Owner {
 public:
  enum class Ending : uint8_t {
    certified,
    restarted,       // the stored order or the account was gone, so another attempt is due at once
    next_challenge,  // the validation failed, and another kind is due at once
    failed,
  };
  // It is never called from the constructor, and may destroy the attempt.
  using Done = std::function<void(Ending)>;
  struct Options {
    bool may_restart = true;
    bool is_forced = false;  // by `proxyctl certificates renew`
  };

  // The authority must be ready.
  Attempt(const Context& context, Authority& authority, StoredName& name, NameSolver& solver, Options options,
          Done done);

 private:
  void place_order();
  void on_order_progress(const std::string& url, bool is_finalized) override;
  void on_order_finished(const Order::Outcome& outcome) override;
  std::optional<Failure> accept_chain(const std::string& chain);
  Ending recover(Failure failure, const Order::Outcome& outcome);
  Failure::Kind judge_order(const Failure& failure, const Order::Outcome& outcome);
  bool is_order_old() const;
  Ending back_off(Failure failure);

  const Context& context_;
  Authority& authority_;
  StoredName& name_;
  NameRecord& record_{name_.record()};
  NameSolver& solver_;
  Options options_;
  Done done_;
  PrivateKey key_;
  bool is_last_chance_;  // the order has failed before, and an operator is waiting
  Storage::Handle saving_;
  std::optional<Order> order_;
};

}  // namespace proxyd::manager
