#include "process/manager/authority.h"

#include <nlohmann/json.hpp>

#include "config/wording.h"
#include "process/manager/acme/advice.h"
#include "process/manager/acme/jws.h"
#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

constexpr Duration kDirectoryLife = std::chrono::hours(1);

Json contact_of(const config::Acme& acme) {
  return acme.email ? Json::array({concat("mailto:", *acme.email)}) : Json::array();
}

}  // namespace

Authority::Authority(const Context& context, Finished finished)
    : context_(context),
      finished_(std::move(finished)),
      client_(context.network, !starts_with_ignoring_case(context.settings.acme.directory, "https:")) {}

Time Authority::next_attempt(bool is_forced) const {
  if (!record_.backoff) return {};
  return is_forced ? record_.backoff->demanded_until(context_.now())
                   : record_.backoff->ends_at(context_.now(), context_.settings.account_digest);
}

// The key is read each time, so that an operator can replace a closed account without a restart.
void Authority::connect(bool is_forced) {
  is_connecting_ = true;
  operation_ = context_.storage.run(
      [directory = context_.settings.acme.directory](Store& store) { return store.load_account(directory); },
      std::bind_front(&Authority::on_loaded, this, is_forced));
}

void Authority::forget_account() {
  forget_directory();
  if (!is_connecting_) record_.url.clear();
}

void Authority::on_loaded(bool is_forced, Result<Store::Account> account) {
  if (!account) return finish(Failure::of_storage(account.error()));
  if (!std::exchange(has_read_record_, true)) record_ = std::move(account->record);
  if (std::exchange(record_.thumbprint, thumbprint_of(account->key)) != thumbprint_of(account->key))
    record_.url.clear();
  if (next_attempt(is_forced) > context_.now()) {
    is_connecting_ = false;
    return finished_(/*has_tried=*/false);
  }
  client_.account_key = account->key;
  call_ = std::make_unique<Call>(client_, Call::Kind::get, record_.directory, "",
                                 std::bind_front(&Authority::on_directory, this));
}

void Authority::on_directory(const Reply& reply) {
  if (reply.failure) return finish(reply.failure);
  Result<Directory> directory = Directory::parse(reply.response.body);
  if (!directory)
    return finish(Failure::bad_answer(concat("the directory is malformed: ", directory.error().message)));
  client_.directory = std::move(*directory);
  if (const std::optional<Failure> failure = check_profile()) return finish(failure);
  if (record_.url.empty()) return open_account();
  update_contact();
}

std::optional<Failure> Authority::check_profile() const {
  const config::Acme& acme = context_.settings.acme;
  const std::vector<std::string>& profiles = client_.directory.profiles;
  if (acme.profile && std::ranges::count(profiles, *acme.profile) == 0) {
    const std::string offered =
        profiles.empty() ? "none" : config::alternatives({profiles.begin(), profiles.end()});
    return Failure{Failure::Kind::refused, Problem::of("invalidProfile",
                                                       concat("the authority has no profile \"",
                                                              *acme.profile, "\": it offers ", offered),
                                                       advice_on_problem("invalidProfile"))};
  }
  return std::nullopt;
}

// For a key that it knows, the authority answers with the existing account, so this is safe to repeat.
void Authority::open_account() {
  const config::Acme& acme = context_.settings.acme;
  const std::string& url = client_.directory.new_account;
  Json payload = Json::object({{"termsOfServiceAgreed", true}});
  if (lacks_binding()) payload["onlyReturnExisting"] = true;
  if (acme.email) payload["contact"] = contact_of(acme);
  if (acme.eab) payload["externalAccountBinding"] = sign_binding(*acme.eab, *client_.account_key, url);
  call_ = std::make_unique<Call>(client_, Call::Kind::post_with_key, url, json::dump(payload),
                                 std::bind_front(&Authority::on_account, this));
}

void Authority::on_account(const Reply& reply) {
  if (reply.failure && reply.failure->is_client_error() && lacks_binding()) {
    return finish(
        Failure{Failure::Kind::refused,
                Problem::of("externalAccountRequired", "the authority requires an external account binding",
                            advice_on_problem("externalAccountRequired"))});
  }
  if (reply.failure) return finish(reply.failure);
  if (const Result<config::Url> url = config::Url::parse(reply.response.location); !url)
    return finish(Failure::bad_answer(concat("the Location of the account ", url.error().message)));
  record_.url = reply.response.location;
  if (reply.response.status == 201) record_.email = context_.settings.acme.email.value_or("");
  const std::string& terms = client_.directory.terms;
  telemetry::log(telemetry::Level::info, concat("opened the ACME account ", record_.url,
                                                terms.empty() ? "" : ", under the terms at ", terms));
  update_contact();
}

// A refused address is no reason to let certificates expire, so it is only logged.
void Authority::update_contact() {
  client_.account_url = record_.url;
  const config::Acme& acme = context_.settings.acme;
  if (record_.email == acme.email.value_or("")) return finish(std::nullopt);
  call_ = std::make_unique<Call>(
      client_, Call::Kind::post, record_.url, json::dump({{"contact", contact_of(acme)}}),
      [this](const Reply& reply) {
        if (reply.failure) {
          telemetry::log(telemetry::Level::warn,
                         concat("cannot change the ACME account's email: ", reply.failure->problem.text()));
        } else {
          record_.email = context_.settings.acme.email.value_or("");
        }
        finish(std::nullopt);
      });
}

// If the record cannot be saved, the next start only has to look the account up again.
void Authority::finish(const std::optional<Failure>& failure) {
  record_.backoff = failure ? std::optional(Backoff::after(record_.backoff, *failure, kAuthorityWaits,
                                                           context_.now(), context_.settings.account_digest))
                            : std::nullopt;
  const auto report = [this, has_failed = failure.has_value()](const Result<>& /*saved*/) {
    is_connecting_ = false;
    if (!has_failed) ready_until_ = context_.loop.now() + kDirectoryLife;
    finished_(/*has_tried=*/true);
  };
  if (!has_read_record_) return report({});
  operation_ = context_.storage.run([record = record_](Store& store) { return store.save(record); }, report);
}

}  // namespace proxyd::manager
