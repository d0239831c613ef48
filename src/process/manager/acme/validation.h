#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "process/manager/acme/client.h"
#include "process/manager/acme/poller.h"

namespace proxyd::manager {

// Proves to an authority that proxyd controls one name.
class Solver {
 public:
  // It may destroy whoever asked, and is never called from present().
  using Presented = std::function<void(const std::optional<Failure>&)>;

  // The kinds of challenge that can be answered, with the one to try first in front.
  virtual std::vector<ChallengeType> challenge_types() const = 0;
  // Puts the answer where the authority will look for it, until withdraw().
  virtual void present(const ChallengeObject& challenge, const std::string& key_authorization,
                       Presented done) = 0;
  // Also cancels a present() that has not finished.
  virtual void withdraw() = 0;

 protected:
  ~Solver() = default;
};

// Takes one authorization from pending to valid or invalid (RFC 8555, section 7.5). Destruction cancels it.
class Validation : Pinned {
 public:
  struct Outcome {
    std::optional<Failure> failure;
    std::optional<ChallengeType> challenge;  // the kind that was tried, if any
  };
  // It may destroy the validation.
  using Done = std::function<void(const Outcome&)>;
  // With `inspect`, it only finds out whether an earlier validation failed, and why.
  enum class Purpose : bool { prove, inspect };

  Validation(Client& client, Solver& solver, std::string name, std::string url, Purpose purpose, Done done);
  ~Validation() { solver_.withdraw(); }

 private:
  void poll();
  void on_authorization(const Reply& reply);
  void choose(const AuthorizationObject& authorization);
  void on_answered(const Reply& reply);
  void on_invalid(const AuthorizationObject& authorization);
  void fail_challenge(const Problem& unless_it_said);
  void retry_or_fail(const Failure& failure);
  void wait(std::optional<Time> hint);
  void finish(std::optional<Failure> failure);

  Client& client_;
  Solver& solver_;
  std::string name_;
  std::string url_;
  Purpose purpose_;
  Done done_;
  std::optional<ChallengeObject> challenge_;  // the chosen one
  bool is_answered_ = false;                  // the authority has been told to look
  int failed_calls_ = 0;                      // in a row
  int repeated_answers_ = 0;
  Poller poller_{client_.loop(), Callback::to<&Validation::poll>(this)};
  std::unique_ptr<Call> call_;
};

}  // namespace proxyd::manager
