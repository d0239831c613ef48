#pragma once

#include <functional>
#include <optional>

#include "process/manager/acme/client.h"
#include "process/manager/context.h"

namespace proxyd::manager {

// Gets the directory of the ACME authority, and opens the account there. All names share that work, and its
// backoff, so an authority that is down is asked once and not once for each name.
class Authority : Pinned {
 public:
  // It gets false if the attempt only found a stored wait.
  using Finished = std::function<void(bool has_tried)>;

  // `finished` is called at the end of each connect().
  Authority(const Context& context, Finished finished);

  bool is_ready() const { return ready_until_ > context_.loop.now(); }
  bool is_connecting() const { return is_connecting_; }
  // Of the attempts since the last success.
  const std::optional<Backoff>& backoff() const { return record_.backoff; }
  // When connect() may be called. A forced attempt waits only for the authority's Retry-After.
  Time next_attempt(bool is_forced) const;
  void connect(bool is_forced);
  // Shortens the backoff for a certificate that is waiting to be renewed.
  void hurry_for(Time expiry) {
    if (record_.backoff) record_.backoff->hurry_for(expiry, kAuthorityWaits.first);
  }

  // These make the next order wait for a connect().
  void forget_directory() { ready_until_ = {}; }
  void forget_account();

  // Use it only while is_ready(). Calls that have begun may go on after that.
  Client& client() { return client_; }

 private:
  void on_loaded(bool is_forced, Result<Store::Account> account);
  void on_directory(const Reply& reply);
  std::optional<Failure> check_profile() const;
  bool lacks_binding() const { return client_.directory.requires_binding && !context_.settings.acme.eab; }
  void open_account();
  void on_account(const Reply& reply);
  void update_contact();
  void finish(const std::optional<Failure>& failure);

  const Context& context_;
  Finished finished_;
  Client client_;
  AccountRecord record_;
  bool has_read_record_ = false;
  bool is_connecting_ = false;
  Instant ready_until_;
  Storage::Handle operation_;
  std::unique_ptr<Call> call_;
};

}  // namespace proxyd::manager
