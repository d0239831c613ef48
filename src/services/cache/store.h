#pragma once

#include <functional>

#include "config/cache.h"
#include "services/cache/area.h"
#include "services/cache/janitor.h"
#include "services/cache/loader.h"
#include "services/cache/markers.h"
#include "services/cache/purger.h"
#include "services/cache/reader.h"

namespace proxyd::cache {

// What a store may ask of its worker, for as long as that worker is not being destroyed.
struct StoreHooks {
  std::function<void()> on_idle;
  std::function<void(Purge)> on_missed;
  std::function<void(std::shared_ptr<void>)> free_off_loop;
};

// One worker's access to the store that all workers share. It knows responses only as bytes under a Key: what
// may be stored, and for how long, is the handler's business.
class Store final : public std::enable_shared_from_this<Store>, Pinned, Table::Observer {
 public:
  struct Lookup {
    enum class Kind : uint8_t {
      absent,
      varies,  // by the fields that `selector` stands for, which the key did not allow for
      opened,
      unavailable,  // there is a response, but no room to note another reader
    };
    Kind kind = Kind::absent;
    uint32_t selector = 0;
    bool has_later = false;  // than the one that was opened
  };
  struct Query {
    size_t largest_copy = 0;  // a response of up to this many bytes is copied into the reader
    // With the wrong selector, a response is opened anyway, so that its head can say what it varies by.
    bool takes_any_variant = false;
    bool prefers_complete = false;  // to a later response that is still arriving
    bool counts_as_use = true;      // for eviction
  };
  // Whether a request may wait for another, and be waited for.
  enum class Company : uint8_t {
    shared,
    impatient,  // it may be waited for, but does not wait
    solitary,
    passive,  // it may wait, but cannot fill the store
  };
  struct Turn {
    enum class Kind : uint8_t {
      changed,  // the store has changed since the lookup, so look again
      claimed,  // make a Fill with the pin
      wait,     // give the pin to a Waiter
      alone,    // ask the backend, and store nothing
    };
    Kind kind = Kind::alone;
    std::shared_ptr<Pin> pin;
  };

  // `folder` may be null.
  Store(io::Loop& loop, io::ThreadPool& pool, ipc::LocalWorker& local_worker, std::unique_ptr<Area> area,
        const config::Cache& settings, os::SharedFd folder, std::weak_ptr<const StoreHooks> hooks);
  ~Store();

  // Applies the settings that may change within an epoch.
  void configure(const config::Cache& settings);
  void retire() { disk_.retire(); }
  bool is_idle() const { return !janitor_.is_busy() && !purger_.is_busy(); }
  // Returns true once this worker has no work left in the folder. Unless the daemon `is_quitting`, chores
  // are soon left to other workers.
  bool wind_down(bool is_quitting);

  uint32_t epoch() const { return area_->epoch(); }
  bool is_current() const { return disk_.is_current(); }
  // Nothing below may be used until this is true, except purger().
  bool is_seeded() const { return phase() != Phase::unseeded; }
  // Whether the folder is still being read, and has not been for long, so a miss had better wait.
  bool is_starting() const;

  // In a fleet, responses from an earlier run may have been purged since. They must not be served while this
  // is true, which is for a few seconds at most.
  bool awaits_purges() const;
  // Whether that has lasted so briefly that a request had better wait than go to the backend.
  bool expects_purges_soon() const;
  // Each worker calls this for itself, but one calls stop_awaiting_purges() for all.
  void expect_missed_purges(bool is_in_fleet) { is_in_fleet_ = is_in_fleet; }
  void stop_awaiting_purges();

  // When the store began with nothing. There is no such time if its folder was used by an earlier run.
  std::optional<Instant> empty_at() const {
    return table_.header().empty_at != Instant() ? std::optional(table_.header().empty_at) : std::nullopt;
  }

  uint64_t hash(std::string_view text) const { return limits::siphash(table_.header().seed, text); }
  uint64_t second_hash(std::string_view text) const {
    return limits::siphash({table_.header().seed[1], table_.header().seed[0]}, text);
  }
  uint64_t hash(const Url& url) const { return url.hash(table_.header().seed); }
  Lookup find(const Key& key, const Query& query, Reader& reader);
  // `seen` is the response that the lookup found and could not use, if there was one.
  Turn claim(const Key& key, const Version& seen, Company company);
  // Pins a response for another Reader, whichever head it has by now. Returns null if it has gone.
  std::shared_ptr<Pin> pin(const Version& version);
  void remove(const Version& version);

  Purger& purger() { return purger_; }
  Markers& markers() { return markers_; }
  io::Loop& loop() const { return loop_; }
  // `max_object`, or what half of the store holds if that is less.
  uint64_t largest_body() const;
  uint64_t largest_body_in_memory() const;
  uint64_t latest_durable_purge() const { return Journal::atomic(table_.header().latest_durable_purge); }

 private:
  void on_table_changed() override;
  void on_pinned_record_changed() override { pins_.check_soon(); }

  Phase phase() const { return Journal::atomic(table_.header().phase); }
  void format();
  void report_idle();
  RecordIndex claim_to_join(const Key& key, Company company);

  io::Loop& loop_;
  const ipc::Segment& segment_;
  std::weak_ptr<const StoreHooks> hooks_;
  std::unique_ptr<Area> area_;
  Table table_;
  Disk disk_;
  PinSet pins_;
  Markers markers_{table_.layout};
  Purger purger_{loop_, table_, disk_};
  Janitor janitor_{loop_, table_, disk_, Callback::to<&Store::report_idle>(this)};
  Loader loader_;
  ByteSize memory_;
  ByteSize max_object_;
  Instant opened_at_;
  bool is_in_fleet_ = false;
  std::optional<Instant> winding_down_since_;
};

}  // namespace proxyd::cache
