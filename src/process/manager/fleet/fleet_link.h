#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>

#include "core/io/thread_pool.h"
#include "process/manager/fleet/shared_store.h"

namespace proxyd::manager {

// One name's side of its exchanges with Redis.
class Participant {
 public:
  // Says what the name has to say now. If the exchange fails, this is called again later.
  virtual void fill(Exchange& exchange) = 0;
  // The reply to the last fill().
  virtual void take(const NameView& view) = 0;

 protected:
  ~Participant() = default;
};

// The loop's side of the SharedStore. It polls for changes, and makes an exchange for each name that has
// changed in Redis or has something to say. Destruction does not wait for Redis.
class FleetLink : Pinned {
 public:
  // Routine exchanges come by the thousand after a start or an outage, and must not delay an order.
  enum class Urgency : uint8_t { urgent, routine };

  // There is room for a few links whose threads are still ending.
  static constexpr io::PoolLimits kPoolLimits{.max_threads = 4};

  FleetLink(io::Loop& loop, io::ThreadPool& pool, config::RedisServer server, std::string directory);
  ~FleetLink();

  io::Loop& loop() const { return loop_; }
  const Member& member() const { return member_; }

  // The participant must be removed before it ends. Its first exchange follows by itself.
  void add(const std::string& name, Participant& participant);
  void remove(const std::string& name) { slots_.erase(name); }
  void request_exchange(const std::string& name, Urgency urgency = Urgency::urgent);

  // Redis has not answered for some seconds, so nothing should wait for it.
  bool is_down() const;
  // False until daemons that start or reconnect together with this one have had time to show up.
  bool knows_members() const { return loop_.now() >= members_known_at_; }

 private:
  struct Slot {
    Participant* participant = nullptr;
    std::optional<Urgency> queued;
    bool awaits_reply = false;
  };
  struct Batch;

  void sync();
  void fill_from(Urgency urgency, size_t most, Batch& batch);
  Result<> submit(const std::shared_ptr<Batch>& batch);
  void on_synced(const Batch& batch);
  void on_failed(const Batch& batch, const Error& error);
  std::deque<std::string>& queue(Urgency urgency) { return queues_[static_cast<size_t>(urgency)]; }

  io::Loop& loop_;
  io::ThreadPool& pool_;
  config::RedisServer server_;
  std::string directory_;
  Member member_ = Member::for_this_process();
  std::shared_ptr<redis::Interrupt> interrupt_;
  std::shared_ptr<SharedStore> store_;  // shared with the task

  std::unordered_map<std::string, Slot> slots_;  // by name
  // Names, by urgency. One counts only if its slot says that it is queued there.
  std::array<std::deque<std::string>, 2> queues_;
  // Names that changed in the last poll, and are not in the config. Their challenges are never answered, or
  // whoever can write to Redis could get a certificate for any name that leads here.
  std::vector<std::string> abstentions_;

  std::optional<Instant> unanswered_since_;  // by the loop's unpaused clock
  std::optional<Instant> last_refusal_;
  Instant members_known_at_;
  Instant busy_until_;
  io::Task task_;
  Timer timer_{Callback::to<&FleetLink::sync>(this)};
};

}  // namespace proxyd::manager
