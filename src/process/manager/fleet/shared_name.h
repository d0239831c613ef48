#pragma once

#include "process/manager/fleet/lease.h"
#include "process/manager/fleet/lease_watcher.h"
#include "process/manager/stored_name.h"

namespace proxyd::manager {

// Keeps one StoredName in step with the fleet. The certificate of the higher rank wins, whether it is here or
// in Redis, so all daemons come to the same one. A failure of any daemon becomes the backoff of all.
class SharedName final : Pinned, Participant {
 public:
  // What has just been learnt from Redis.
  struct News {
    bool has_certificate = false;  // it is in the StoredName, unsaved
    bool has_failure = false;      // so is its backoff
  };

  class Owner {
   public:
    // Asks for the name to be free of work on its present certificate. Returns false if that must go on.
    virtual bool make_way() = 0;
    // Also called when ordered_by(), answer() or must_wait() changes. It must publish the name.
    virtual void on_fleet_news(News news) = 0;

   protected:
    ~Owner() = default;
  };

  SharedName(const Context& context, StoredName& name, Owner& owner);
  ~SharedName() { link_.remove(name()); }

  // The label of another daemon that holds the lease, or else empty.
  std::string ordered_by() const;
  // To the challenge of whichever daemon holds the lease.
  const std::optional<certificates::Challenge>& answer() const { return watcher_.answer(); }
  // Whether an order is pointless now, since another daemon has one or Redis has not yet been asked.
  bool must_wait() const;

  Lease& lease() { return lease_; }
  // Acquires lease(). The name must be loaded.
  void acquire(bool is_forced, Lease::Done done);
  // The StoredName has been loaded, or has a new certificate.
  void note_change() { link_.request_exchange(name(), FleetLink::Urgency::routine); }
  // An attempt of this daemon has left a new backoff in the StoredName.
  void note_failure();
  // Drops another daemon's backoff if the certificate is not due here, and says whether it did. Otherwise one
  // daemon with a wrong clock would make the rest order again and again.
  bool drop_needless_backoff();

  // A forced renewal is met by another daemon's order only if that was in progress after the command came.
  void note_renewal();
  bool has_joined_order() const { return joining_ == Joining::joined; }

 private:
  enum class Standing : uint8_t { behind, level, ahead };  // of the certificate here, beside the shared one
  enum class Joining : uint8_t { commanded, asked, joined };

  void fill(Exchange& exchange) override;
  void take(const NameView& view) override;

  const std::string& name() const { return stored_.place().name; }
  bool is_held_by_another() const;
  void take_records(const NameView& view);
  Standing standing() const;
  bool adopt_certificate();
  bool adopt_failure();
  bool has_failure_to_offer() const;
  void offer_certificate(Exchange& exchange);
  void offer_failure(Exchange& exchange);
  void on_lease_change() { owner_.on_fleet_news({}); }

  const Context& context_;
  FleetLink& link_;
  StoredName& stored_;
  Owner& owner_;

  // What Redis had at the last exchange. A damaged record has a version, and no value.
  std::optional<RecordVersions> versions_;
  std::optional<CheckedCertificate> certificate_;
  std::optional<SharedFailure> failure_;

  bool is_compared_ = false;     // the StoredName has been loaded, and then compared with Redis
  std::string weighed_failure_;  // the version that was last adopted or passed over
  bool has_adopted_backoff_ = false;
  bool has_new_failure_ = false;
  bool has_sent_failure_ = false;  // in the last exchange
  uint32_t own_failures_ = 0;      // since the last new certificate
  Joining joining_ = Joining::asked;
  LeaseWatcher watcher_{link_, context_.publisher, name(), Callback::to<&SharedName::on_lease_change>(this)};
  Lease lease_{link_, name()};
};

}  // namespace proxyd::manager
