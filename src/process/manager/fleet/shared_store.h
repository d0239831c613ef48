#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "process/manager/fleet/exchange.h"
#include "services/redis/connection.h"

namespace proxyd::manager {

// How a certificate manager is known to the others.
struct Member {
  static Member for_this_process();

  std::string id;  // random, since machines may be clones
  std::string label;
};

// A random word that no other daemon has.
std::string unique_token();

// The keys in Redis for one ACME directory, which script.lua describes. One thread at a time uses it, and
// every call may block.
class SharedStore : Pinned {
 public:
  struct Reply {
    bool may_have_missed_changes = false;  // the connection is new, or Redis has lost its data
    std::vector<std::string> changed;      // names, as Redis gave them
    std::vector<NameView> views;           // one for each exchange
  };

  SharedStore(config::RedisServer server, std::string_view directory, Member member,
              std::shared_ptr<redis::Interrupt> interrupt);

  // Polls for changes and makes the exchanges, in one round trip. `abstentions` are names whose rounds this
  // daemon will not confirm. It connects first if need be. The error's code is EPERM if Redis is up, but
  // refuses these keys or commands.
  Result<Reply> sync(std::span<const std::string> abstentions, std::span<const Exchange> exchanges);

 private:
  static std::string_view script_text();

  Result<> connect();
  Result<Reply> run(std::span<const std::string> abstentions, std::span<const Exchange> exchanges);
  std::vector<std::string> words_for_poll(std::span<const std::string> abstentions) const;
  std::vector<std::string> words_for(const Exchange& exchange) const;
  Error refusal(const redis::Value& reply) const;

  config::RedisServer server_;
  redis::Options options_;
  std::string prefix_;  // of every key
  Member member_;
  std::optional<redis::Connection> connection_;
  std::string script_digest_;
  std::string epoch_;
  int64_t cursor_ = 0;  // the last change that has been reported
};

}  // namespace proxyd::manager
