#pragma once

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "process/manager/managed_name.h"

namespace proxyd::manager {

using KnownCertificates = std::unordered_map<std::string, CertificatePtr>;  // by name

// Keeps a certificate for each name of the config, in one folder and from one account. It starts each name's
// jobs when they are due, and when the store and the authority can be used.
class Keeper : Pinned {
 public:
  // `on_change` is called after each review, and must not destroy the keeper.
  Keeper(const Context& context, Callback on_change);

  // Call this at first, and after each change of the settings.
  void take_names(const KnownCertificates& known);
  // Null if the name is not in the config.
  ManagedName* find(const std::string& name) const;
  void renew(ManagedName& name, ManagedName::Renewed done);
  KnownCertificates certificates() const;
  // True once every stored certificate has been read and every local one signed, or that has failed.
  bool is_settled() const { return is_settled_; }

 private:
  // The state of one pass over the names.
  struct Review {
    Time now;
    size_t running = 0;                 // jobs that use the authority
    std::optional<Period> wait;         // until the next job, if that comes before the next routine review
    std::vector<ManagedName*> waiting;  // for the authority to be ready
  };

  void review_soon();
  void review();
  void open_store();
  void on_opened(const Result<>& outcome);
  void review_names();
  void start_if_due(ManagedName& name, Review& review);
  Obstacle authority_obstacle() const;
  void connect_for(const std::vector<ManagedName*>& waiting);
  void on_connected(bool has_tried);
  bool waits_to_order(const ManagedName& name) const;

  Context context_;
  Callback on_change_;
  Authority authority_;
  // A name is allocated apart, so that it stays in place through a reload.
  std::vector<std::unique_ptr<ManagedName>> names_;
  bool is_open_ = false;
  std::optional<Problem> store_problem_;
  Instant next_opening_;
  Storage::Handle opening_;
  bool is_settled_ = false;
  Timer review_timer_{Callback::to<&Keeper::review>(this)};
};

}  // namespace proxyd::manager
