#include "process/manager/name_solver.h"

#include "process/manager/challenge_answer.h"
#include "process/manager/fleet/lease.h"
#include "protocol/http/base64.h"

namespace proxyd::manager {

void NameSolver::take_over() {
  if (!name_.record().order) challenge_.emplace();
  remove_leftover();
}

void NameSolver::remove_leftover() {
  const NameRecord& record = name_.record();
  const std::optional<std::string>& program = context_.settings.acme.dns_hook;
  if (program && !record.dns_value.empty() && http::kBase64UrlDigits.contains_all(record.dns_value))
    context_.dns_hook.remove(*program, txt_record(), listener_);
}

void NameSolver::note_outcome(ChallengeType type, bool has_failed) {
  name_.record().next_challenge = type;
  if (!has_failed) return;
  const std::vector<ChallengeType> types = challenge_types();
  name_.record().next_challenge = types[1 % types.size()];
  ++name_.record().failed_challenges;
}

std::vector<ChallengeType> NameSolver::challenge_types() const {
  std::vector<ChallengeType> types = context_.settings.challenge_types_for(name_.place().name);
  std::rotate(types.begin(), std::find(types.begin(), types.end(), name_.record().next_challenge),
              types.end());
  return types;
}

void NameSolver::present(const ChallengeObject& challenge, const std::string& key_authorization,
                         Presented done) {
  if (challenge.type == ChallengeType::dns) {
    // The value is stored first, so that the record is removed even if this process is killed.
    const std::string value = http::encode_base64url(sha256(key_authorization));
    if (value != name_.record().dns_value) remove_leftover();
    name_.record().dns_value = value;
    saving_ = name_.save(std::bind_front(&NameSolver::add_txt_record, this,
                                         context_.settings.acme.dns_hook.value_or(""), done));
    return;
  }
  challenge_ = answer_to_challenge(name_.place().name, challenge.type, key_authorization, context_.now());
  on_change_();
  const auto report = [done = std::move(done)] { done(std::nullopt); };
  delivery_ = context_.publisher.when_delivered([this, report, type = challenge.type, key_authorization] {
    fleet_lease_ != nullptr ? fleet_lease_->present({type, key_authorization}, report) : report();
  });
}

void NameSolver::withdraw() {
  saving_.reset();
  delivery_.reset();
  lease_.reset();
  if (fleet_lease_ != nullptr) fleet_lease_->withdraw();
  const bool was_shown = !challenge_ || !challenge_->is_empty();
  challenge_.emplace();
  if (was_shown) on_change_();
}

TxtRecord NameSolver::txt_record() const {
  const std::string& name = name_.place().name;
  return {concat("_acme-challenge.", name.substr(name.starts_with('*') ? 2 : 0)), name_.record().dns_value};
}

// A resumed order may be about to add the same value again.
void NameSolver::on_removed(const TxtRecord& removed) {
  if (saving_ || removed.value != name_.record().dns_value) return;
  name_.record().dns_value.clear();
  name_.note_change();
}

void NameSolver::add_txt_record(const std::string& program, const Presented& done) {
  lease_ = context_.dns_hook.add(program, txt_record(), listener_, [done](const Result<>& added) {
    if (added) return done(std::nullopt);
    done(Failure{Failure::Kind::validation, Problem::of("dns_hook", added.error().message,
                                                        "check `acme.dns_hook` by running it as `user`")});
  });
}

}  // namespace proxyd::manager
