#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/base/intrusive_list.h"
#include "process/manager/acme/fetch.h"
#include "process/manager/crypto/private_key.h"

namespace proxyd::manager {

// The outcome of a Call: a 2xx response, or else a failure.
struct Reply {
  Response response;
  std::optional<Failure> failure;
};

class Call;

// What signed requests to one authority need: the account, unused nonces, and a limit on how many run at
// once.
class Client : Pinned {
 public:
  Client(Network& network, bool allows_plain_http)
      : network_(network), allows_plain_http_(allows_plain_http) {}

  Time now() const { return certificates::time_of(network_.loop.wall_time()); }
  io::Loop& loop() const { return network_.loop; }

  // These must be set before a POST, except for the URL when the account is being opened.
  Directory directory;
  std::optional<PrivateKey> account_key;
  std::string account_url;

 private:
  friend class Call;

  void start_calls();
  bool keep_nonce(const std::string& nonce);
  void note_load(const std::optional<Failure>& failure);
  bool is_overloaded() const { return overload_ && overload_->retry_after > now(); }

  Network& network_;
  bool allows_plain_http_;
  std::vector<std::string> nonces_;  // the newest is last
  // One 503 may concern one name. After many in a row, its Retry-After holds for every request.
  size_t busy_answers_ = 0;
  std::optional<Failure> overload_;
  List<Call> waiting_;
  size_t running_ = 0;
  io::Deferred start_soon_{Callback::to<&Client::start_calls>(this)};
};

// One ACME request. It waits its turn, gets a nonce, and is sent again if that was refused. Destruction
// cancels it, and must come before the client's.
class Call : Pinned, public ListNode<> {
 public:
  enum class Kind : uint8_t {
    get,
    post,           // an empty payload makes it a POST-as-GET
    post_with_key,  // signed without the account's URL
  };
  // It is never called from the constructor, and may destroy the call.
  using Done = std::function<void(const Reply&)>;

  Call(Client& client, Kind kind, std::string url, std::string payload, Done done);
  ~Call() { give_up_turn(); }

 private:
  friend class Client;

  void send();
  void fetch(std::string_view method, const std::string& url, std::string body);
  void on_fetched(const config::Url& url, bool was_for_nonce, Result<Response> outcome);
  void give_up_turn();
  void finish(const Reply& reply);

  Client& client_;
  Kind kind_;
  std::string url_;
  std::string payload_;
  Done done_;
  int refused_nonces_ = 0;
  bool has_turn_ = false;
  Timer turn_limit_{Callback::to<&Call::give_up_turn>(this)};
  std::unique_ptr<Fetch> fetch_;
};

}  // namespace proxyd::manager
