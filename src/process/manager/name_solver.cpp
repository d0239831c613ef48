#include "process/manager/name_solver.h"

#include "core/base/encoding.h"
#include "process/manager/crypto/signing.h"
#include "protocol/http/base64.h"

namespace proxyd::manager {
namespace {

constexpr std::chrono::days kChallengeLife{1};

// SNI cannot carry an address, so an authority asks for its name in reverse DNS (RFC 8738).
std::string server_name_for(const std::string& name) {
  const std::optional<os::IpAddress> ip = os::IpAddress::parse(name);
  if (!ip) return name;
  std::string reversed = ip->is_v4() ? "in-addr.arpa" : "ip6.arpa";
  for (const uint8_t byte : std::span(ip->bytes()).last(ip->is_v4() ? 4 : 16)) {
    reversed.insert(0, ip->is_v4()
                           ? concat(int{byte}, '.')
                           : concat(kLowerHexDigits[byte % 16], '.', kLowerHexDigits[byte / 16], '.'));
  }
  return reversed;
}

}  // namespace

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
  if (challenge.type == ChallengeType::http) {
    challenge_ = certificates::Challenge{.token = challenge.token, .key_authorization = key_authorization};
  } else {
    const Validity validity{context_.now() - kChallengeLife, context_.now() + kChallengeLife};
    challenge_ = certificates::Challenge{
        .server_name = server_name_for(name_.place().name),
        .pem = make_challenge_certificate(name_.place().name, key_authorization, validity)};
  }
  on_change_();
  delivery_ = context_.publisher.when_delivered([done = std::move(done)] { done(std::nullopt); });
}

void NameSolver::withdraw() {
  saving_.reset();
  delivery_.reset();
  lease_.reset();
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
