#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/ipc/local_worker.h"
#include "services/cache/purge.h"
#include "services/fleet/link_status.h"
#include "services/limits/shared_bucket.h"

namespace proxyd::fleet {

// A purge on its way between daemons.
struct SharedPurge {
  cache::Purge purge;
  uint64_t origin = 0;  // the ID of the cache that has carried it out already; 0 for none
};

// What a daemon's workers have for the fleet, until the link has sent it. This class is only a view of shared
// memory. An item counts once it is whole, so a worker's death leaves nothing to repair.
class Outbox {
 public:
  static constexpr size_t kMostCharges = 65536;
  static constexpr size_t kMostPurges = 512;
  static constexpr size_t kLongestPurge = 8192;

  struct Charges {
    std::vector<limits::Charge> items;
    Instant oldest;
  };
  struct Purges {
    std::vector<SharedPurge> items;
    uint64_t last_number = 0;
  };

  // These three take no lock, so the master may call them.
  static LinkStatus& status_in(const ipc::Segment& segment);
  static uint64_t purges_waiting_in(const ipc::Segment& segment);
  static uint64_t charges_dropped_in(const ipc::Segment& segment);

  // The first worker to make one formats it, so that a daemon with no fleet touches none of its pages.
  explicit Outbox(const ipc::LocalWorker& local_worker);

  LinkStatus& status() const;
  // Tells this daemon's messages from those of others.
  uint64_t daemon_id() const;

  // Drops what has no room.
  void add(std::span<const limits::Charge> charges, Instant oldest, bool is_urgent);
  bool has_charges() const;
  bool has_urgent_charges() const;
  Charges take_charges();

  // Returns the purge's number. The master may repeat an order, and the purge is then not added again.
  Result<uint64_t> add(const SharedPurge& purge, uint64_t order_id);
  bool has_purges() const;
  // The oldest purges that wait. They stay until remove_purges_through().
  Purges peek_purges(size_t most) const;
  void remove_purges_through(uint64_t number);
  void remove_all_purges();
  bool is_waiting(uint64_t number) const;

 private:
  struct Layout;

  static Layout& layout_in(const ipc::Segment& segment);
  void format_once();
  void wake_link() const;

  const ipc::LocalWorker& local_worker_;
  Layout& layout_;
};

}  // namespace proxyd::fleet
