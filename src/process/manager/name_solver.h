#pragma once

#include <functional>

#include "process/manager/acme/validation.h"
#include "process/manager/context.h"

namespace proxyd::manager {

// Answers one name's challenges: through the workers, or through the DNS hook.
class NameSolver final : Pinned, public Solver {
 public:
  class Owner {
   public:
    // challenge() has changed, so publish the name's entry.
    virtual void on_challenge_changed() = 0;
    // Saves the record, and then calls `then` whether or not that worked. The solver may be gone by then, so
    // `then` is held through the handle.
    virtual Storage::Handle save_record(std::function<void()> then) = 0;

   protected:
    ~Owner() = default;
  };

  NameSolver(const Context& context, const std::string& name, NameRecord& record, Owner& owner)
      : context_(context), name_(name), record_(record), owner_(owner) {}

  const certificates::Challenge& challenge() const { return challenge_; }
  // Call this once the record has been loaded.
  void remove_leftover();
  // Notes how a challenge went, so that the next order starts with the same kind or with the next.
  void note_outcome(ChallengeType type, bool has_failed);
  // Whether a kind of challenge is left that has not failed since the last success or fresh start.
  bool has_untried_type() const { return record_.failed_challenges < challenge_types().size(); }

  std::vector<ChallengeType> challenge_types() const override;
  void present(const ChallengeObject& challenge, const std::string& key_authorization,
               Presented done) override;
  void withdraw() override;

 private:
  TxtRecord txt_record() const;
  void add_txt_record(const std::string& program, const Presented& done);

  const Context& context_;
  const std::string& name_;
  NameRecord& record_;
  Owner& owner_;
  certificates::Challenge challenge_;
  Storage::Handle saving_;
  Publisher::Handle delivery_;
  DnsHook::Lease lease_;
};

}  // namespace proxyd::manager
