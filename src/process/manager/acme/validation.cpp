#include "process/manager/acme/validation.h"

#include "core/base/text.h"
#include "process/manager/acme/advice.h"
#include "process/manager/acme/jws.h"

namespace proxyd::manager {
namespace {

// Giving up withdraws the answer while the authority may be looking for it, so a few failures are ridden out.
constexpr int kMostFailedCalls = 4;
constexpr int kMostRepeatedAnswers = 7;

}  // namespace

Validation::Validation(Client& client, Solver& solver, std::string name, std::string url, Purpose purpose,
                       Done done)
    : client_(client),
      solver_(solver),
      name_(std::move(name)),
      url_(std::move(url)),
      purpose_(purpose),
      done_(std::move(done)) {
  poll();
}

void Validation::poll() {
  const bool must_answer = challenge_ && !is_answered_;
  call_ = std::make_unique<Call>(
      client_, Call::Kind::post, must_answer ? challenge_->url : url_, must_answer ? "{}" : "",
      std::bind_front(must_answer ? &Validation::on_answered : &Validation::on_authorization, this));
}

void Validation::on_authorization(const Reply& reply) {
  if (reply.failure) return retry_or_fail(*reply.failure);
  const Result<AuthorizationObject> authorization = AuthorizationObject::parse(reply.response.body);
  if (!authorization)
    return retry_or_fail(
        Failure::bad_answer(concat("an authorization is malformed: ", authorization.error().message)));
  failed_calls_ = 0;
  if (authorization->status == Status::invalid) return on_invalid(*authorization);
  if (authorization->status == Status::valid || purpose_ == Purpose::inspect) return finish(std::nullopt);
  if (!challenge_) return choose(*authorization);
  const auto latest = std::ranges::find(authorization->challenges, challenge_->type, &ChallengeObject::type);
  if (latest == authorization->challenges.end() || !latest->error)
    return wait(retry_after_of(reply.response, client_.now()));
  challenge_->error = latest->error;
  if (latest->status == Status::processing) return wait(retry_after_of(reply.response, client_.now()));
  // step-ca leaves a failed challenge pending, and looks again only if it is answered again.
  if (++repeated_answers_ > kMostRepeatedAnswers) return fail_challenge({});
  is_answered_ = false;
  poll();
}

// A challenge that the authority is already working on was answered before a restart, and must be kept to.
void Validation::choose(const AuthorizationObject& authorization) {
  std::string offered;
  for (const ChallengeObject& challenge : authorization.challenges)
    offered += concat(offered.empty() ? "" : ", ", name_of(challenge.type));
  for (const ChallengeType type : solver_.challenge_types()) {
    const auto found = std::ranges::find(authorization.challenges, type, &ChallengeObject::type);
    if (found != authorization.challenges.end() && (!challenge_ || found->status == Status::processing))
      challenge_ = *found;
  }
  if (!challenge_) {
    return finish(Failure{Failure::Kind::refused,
                          Problem::of("config", concat("the authority offers only ", offered),
                                      "dns-01 needs `acme.dns_hook`, and http-01 needs a plain listener")});
  }
  is_answered_ = challenge_->status == Status::processing;
  solver_.present(*challenge_, concat(challenge_->token, '.', thumbprint_of(*client_.account_key)),
                  [this](const std::optional<Failure>& failure) { failure ? finish(failure) : poll(); });
}

// An authority may refuse a second answer. The authorization then tells how the first one went.
void Validation::on_answered(const Reply& reply) {
  const bool is_repeat = reply.failure && reply.failure->is_client_error() &&
                         (reply.failure->status == 409 || reply.failure->problem.type == "malformed");
  if (reply.failure && !is_repeat) return retry_or_fail(*reply.failure);
  is_answered_ = true;
  wait(retry_after_of(reply.response, client_.now()));
}

void Validation::on_invalid(const AuthorizationObject& authorization) {
  const auto failed = std::ranges::find_if(authorization.challenges, [](const ChallengeObject& challenge) {
    return challenge.error || challenge.status == Status::invalid;
  });
  if (failed != authorization.challenges.end()) challenge_ = *failed;
  if (!challenge_) {
    return finish(Failure{Failure::Kind::stale,
                          Problem::of("unauthorized", "the authority's authorization is no longer valid",
                                      advice_on_problem("serverInternal"))});
  }
  fail_challenge(Problem::of("unauthorized", "the authority gave no reason", ""));
}

void Validation::fail_challenge(const Problem& unless_it_said) {
  const Problem said = challenge_->error.value_or(unless_it_said);
  finish(Failure{Failure::Kind::validation,
                 Problem::of(said.type, concat(name_of(challenge_->type), " failed: ", said.message),
                             advice_on_validation(said.type, challenge_->type, name_))});
}

// Let's Encrypt's replicas may lag, and then answer 404.
void Validation::retry_or_fail(const Failure& failure) {
  const Time soonest = client_.now() + std::chrono::seconds(1);
  const Time next = std::max(failure.retry_after.value_or(soonest), soonest);
  const bool may_retry = challenge_ && (failure.spares_order() || failure.status == 404) &&
                         ++failed_calls_ < kMostFailedCalls && next <= client_.now() + Poller::kLongestPause;
  if (!may_retry || !poller_.wait(next)) finish(failure);
}

void Validation::wait(std::optional<Time> hint) {
  if (!poller_.wait(hint)) fail_challenge(Problem::of("timeout", "the authority has not finished it", ""));
}

void Validation::finish(std::optional<Failure> failure) {
  std::exchange(done_, {})({std::move(failure), challenge_ ? std::optional(challenge_->type) : std::nullopt});
}

}  // namespace proxyd::manager
