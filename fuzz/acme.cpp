// The input is an authority's answer, a URL in one, a record from the store or from Redis, or an update for
// the workers. Whatever reaches an operator is printable and bounded, a URL is safe in a request, and records
// round-trip.
#include "config/certificate_name.h"
#include "config/url.h"
#include "core/base/encoding.h"
#include "process/manager/acme/messages.h"
#include "process/manager/fleet/shared_records.h"
#include "process/manager/store/records.h"
#include "protocol/http/base64.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

using namespace manager;

constexpr Time kNow{std::chrono::days(20'000)};

void check_problem(const std::optional<Problem>& problem) {
  if (!problem) return;
  const std::string text = problem->type + problem->text();
  PROXYD_CHECK(text == printable_ascii(text) && text.size() < 3000 && !problem->type.empty());
}

void check_answers(const std::string& bytes) {
  static_cast<void>(Directory::parse(bytes));
  if (const Result<OrderObject> order = OrderObject::parse(bytes)) check_problem(order->error);
  if (const Result<AuthorizationObject> authorization = AuthorizationObject::parse(bytes)) {
    for (const ChallengeObject& challenge : authorization->challenges) {
      PROXYD_CHECK(!challenge.token.empty() && http::kBase64UrlDigits.contains_all(challenge.token));
      check_problem(challenge.error);
    }
  }
  if (const Result<Window> window = parse_renewal_info(bytes)) PROXYD_CHECK(window->start < window->end);
  const Failure failure = failure_of({.status = 429, .retry_after = bytes, .body = bytes}, kNow);
  check_problem(failure.problem);
  const Time retry_after = failure.retry_after.value_or(kNow);
  PROXYD_CHECK(retry_after >= kNow && retry_after <= kNow + std::chrono::weeks(1));
}

void check_texts(const std::string& bytes) {
  if (const Result<config::Url> url = config::Url::parse(bytes)) {
    PROXYD_CHECK(url->target.starts_with('/') && !url->address.host.empty());
    PROXYD_CHECK((url->authority + url->target).find_first_of(std::string_view(" \r\n\0", 4)) == kNowhere);
  }
  if (const Result<std::string> name = config::parse_certificate_name(bytes)) {
    PROXYD_CHECK(CharSet::alphanumerics_and("-.:*").contains_all(*name) && !name->starts_with('.'));
    const Result<std::string> again = config::parse_certificate_name(*name);
    PROXYD_CHECK(again && *again == *name);
  }
  static_cast<void>(certificates::parse_time(bytes));
  PROXYD_CHECK(http::decode_base64url(http::encode_base64url(bytes)) == bytes);
  PROXYD_CHECK(*without_checksum(with_checksum(bytes)) == bytes);
}

template <class Record>
void check_record(const std::string& bytes) {
  const Result<Record> record = Record::parse(bytes);
  if (!record) return;
  if (record->backoff)
    check_problem(
        Backoff::after(record->backoff, {.problem = record->backoff->problem}, kOrderWaits, kNow, "")
            .problem);
  const Result<Record> again = Record::parse(record->to_text());
  PROXYD_CHECK(again && again->to_text() == record->to_text());
}

void check_shared_records(const std::string& bytes) {
  if (const Result<SharedCertificate> certificate = SharedCertificate::parse(with_checksum(bytes)))
    PROXYD_CHECK(SharedCertificate::parse(certificate->to_text())->to_text() == certificate->to_text());
  if (const Result<SharedFailure> failure = SharedFailure::parse(bytes)) {
    check_problem(failure->backoff.problem);
    PROXYD_CHECK(failure->backoff_for("", kNow).ends_at(kNow, "") <= kNow + std::chrono::weeks(1));
    PROXYD_CHECK(SharedFailure::parse(failure->to_text())->to_text() == failure->to_text());
  }
  if (const Result<SharedChallenge> challenge = SharedChallenge::parse(bytes)) {
    PROXYD_CHECK(CharSet::alphanumerics_and("-_.").contains_all(challenge->key_authorization));
    PROXYD_CHECK(challenge->to_text() == bytes);
  }
}

}  // namespace

void check_input(std::string_view bytes) {
  const std::string text(bytes);
  check_answers(text);
  check_texts(text);
  check_record<NameRecord>(text);
  check_record<AccountRecord>(text);
  check_shared_records(text);
  const std::string update = certificates::Update::decode(bytes).encode();
  PROXYD_CHECK(certificates::Update::decode(update).encode() == update);
}

}  // namespace proxyd::fuzz
