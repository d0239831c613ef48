#pragma once

#include "process/manager/acme/validation.h"
#include "process/manager/stored_name.h"

namespace proxyd::manager {

class Lease;

// Answers one name's challenges: through the workers, or through the DNS hook.
class NameSolver final : Pinned, public Solver {
 public:
  // `on_change` must publish challenge(). `fleet_lease` is null unless the name is shared with a fleet.
  NameSolver(const Context& context, StoredName& name, Lease* fleet_lease, Callback on_change)
      : context_(context), name_(name), fleet_lease_(fleet_lease), on_change_(on_change) {}

  // It has no value while the workers should keep answering what an earlier manager gave them.
  const std::optional<certificates::Challenge>& challenge() const { return challenge_; }
  // Call this once the name has been loaded. It clears up what an earlier manager left.
  void take_over();
  // Notes how a challenge went, so that the next order starts with the same kind or with the next.
  void note_outcome(ChallengeType type, bool has_failed);
  // Whether a kind of challenge is left that has not failed since the last success or fresh start.
  bool has_untried_type() const { return name_.record().failed_challenges < challenge_types().size(); }

  std::vector<ChallengeType> challenge_types() const override;
  void present(const ChallengeObject& challenge, const std::string& key_authorization,
               Presented done) override;
  void withdraw() override;

 private:
  TxtRecord txt_record() const;
  void remove_leftover();
  void add_txt_record(const std::string& program, const Presented& done);
  void on_removed(const TxtRecord& removed);

  const Context& context_;
  StoredName& name_;
  Lease* fleet_lease_;
  Callback on_change_;
  std::optional<certificates::Challenge> challenge_;
  DnsHook::Listener listener_ =
      std::make_shared<DnsHook::Removed>(std::bind_front(&NameSolver::on_removed, this));
  Storage::Handle saving_;
  Publisher::Handle delivery_;
  DnsHook::Lease lease_;
};

}  // namespace proxyd::manager
