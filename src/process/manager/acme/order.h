#pragma once

#include <functional>
#include <optional>
#include <string>

#include "process/manager/acme/validation.h"

namespace proxyd::manager {

// What to order.
struct OrderRequest {
  std::string name;
  PrivateKey key;
  std::string url;            // of an order to resume; empty for a new one
  bool is_finalized = false;  // the CSR of that order may have been sent
  std::optional<std::string> profile;
  std::string replaces;  // the `renewal_id` of the current certificate, if it has one
};

// Takes one order for one name from wherever it stands to its certificate (RFC 8555, section 7.4).
// Destruction cancels it.
class Order : Pinned {
 public:
  struct Outcome : Validation::Outcome {
    std::string chain;            // as the authority sent it, unless there is a failure
    bool has_seen_order = false;  // the authority has shown the order, since this object was made
    bool may_be_issued = false;   // a CSR may have been sent, and the authority has not turned it down
    bool is_accepted = false;     // the authority has shown the order as processing or valid
  };

  class Owner {
   public:
    // Called once the order exists, and before its CSR is sent. It goes on at resume(), so that this can be
    // stored first.
    virtual void on_order_progress(const std::string& url, bool is_finalized) = 0;
    // It may destroy the order.
    virtual void on_order_finished(const Outcome& outcome) = 0;

   protected:
    ~Owner() = default;
  };

  Order(Client& client, Solver& solver, OrderRequest request, Owner& owner);

  void resume() { advance(); }

 private:
  void create();
  void on_created(const Reply& reply);
  void poll();
  void on_polled(const Reply& reply);
  bool take_object(const Reply& reply);
  void advance();
  void validate(Validation::Purpose purpose);
  void on_validated(const Validation::Outcome& outcome);
  void finalize();
  void on_finalized(const Reply& reply);
  void on_downloaded(const Reply& reply);
  void wait();
  void post(const std::string& url, std::string payload, void (Order::*on_reply)(const Reply&));
  void fail(Failure failure);
  void finish(std::optional<Failure> failure, std::string chain);

  Client& client_;
  Solver& solver_;
  OrderRequest request_;
  Owner& owner_;
  bool is_resumed_;
  OrderObject object_;  // as the authority last gave it
  std::optional<Time> poll_hint_;
  size_t validated_ = 0;  // of the object's authorizations
  bool has_seen_order_ = false;
  bool has_sent_csr_ = false;
  bool is_csr_refused_ = false;
  std::optional<ChallengeType> challenge_;
  Poller poller_{client_.loop(), Callback::to<&Order::poll>(this)};
  std::unique_ptr<Validation> validation_;
  std::unique_ptr<Call> call_;
};

}  // namespace proxyd::manager
