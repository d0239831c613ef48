#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "process/manager/hook_process.h"

namespace proxyd::manager {

struct TxtRecord {
  std::string name;
  std::string value;
};

// Adds and removes TXT records through `acme.dns_hook`. A wildcard and its base share a record's name, and
// many hooks can set only one value for it, so those take turns.
class DnsHook : Pinned {
 public:
  using Added = std::function<void(const Result<>&)>;
  // Dropping it cancels the callback, and has the record removed. It must not outlive the DnsHook.
  using Lease = std::shared_ptr<Added>;
  using Removed = std::function<void(const TxtRecord&)>;
  // It is told when a removal has succeeded, unless it has been dropped.
  using Listener = std::shared_ptr<Removed>;

  explicit DnsHook(io::Loop& loop) : loop_(loop) {}

  [[nodiscard]] Lease add(std::string program, TxtRecord record, const Listener& listener, Added added);
  // For a record that an earlier process may have left.
  void remove(std::string program, TxtRecord record, const Listener& listener);
  bool is_idle() const { return changes_.empty(); }

 private:
  struct Change {
    enum class Phase : uint8_t { to_add, adding, added, to_remove, removing, over };

    std::string program;
    TxtRecord record;
    Phase phase;
    Listener::weak_type listener;
    Lease::weak_type lease;
    std::unique_ptr<HookProcess> process;
  };

  void advance();
  void run(Change& change);
  void on_exited(Change& change, const Result<>& outcome);

  io::Loop& loop_;
  std::list<Change> changes_;  // in the order of asking
  io::Deferred advance_soon_{Callback::to<&DnsHook::advance>(this)};
};

}  // namespace proxyd::manager
