#include "process/manager/attempt.h"

#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

// An order that still fails at this age is dropped for a new one.
constexpr std::chrono::hours kOldestOrder{24};
constexpr uint32_t kMostMisses = 3;
// At this pace, lost certificates stay within the five a week that Let's Encrypt allows.
constexpr std::chrono::hours kBetweenLostOrders{48};
// After a refusal. It allows only five failed validations an hour.
constexpr Period kShortestHurriedWait = std::chrono::minutes(30);
// Clocks differ by this much without anything being wrong.
constexpr std::chrono::minutes kUsualSkew{1};

Failure interruption() {
  return {Failure::Kind::transient, Problem::of("interrupted", "the last order was cut short by a restart",
                                                "check why proxyd stopped")};
}

Failure bad_certificate(std::string_view message, Failure::Kind kind = Failure::Kind::refused) {
  return {kind, Problem::of("bad_certificate", concat("the authority's answer is unusable: ", message),
                            "check this machine's clock, and the authority's status page")};
}

Problem both(const Problem& first, const Problem& second) {
  return Problem::of(
      second.type, concat(first.message, "; then ", second.message),
      first.advice == second.advice ? first.advice : concat(first.advice, "; or ", second.advice));
}

}  // namespace

// Until a new order's URL is stored, the record says that the attempt was interrupted. So a process that
// keeps dying here backs off, and one that cannot store anything orders nothing.
Attempt::Attempt(const Context& context, Authority& authority, StoredName& name, NameSolver& solver,
                 Options options, Done done)
    : context_(context),
      authority_(authority),
      name_(name),
      solver_(solver),
      options_(options),
      done_(std::move(done)),
      key_(record_.order ? record_.order->key : PrivateKey::generate()),
      is_last_chance_(options.is_forced && record_.order && record_.backoff) {
  const std::string& settings = context_.settings.order_digest;
  if (record_.backoff && record_.backoff->settings != settings) record_.failed_challenges = 0;
  if (record_.order) {
    place_order();
    return;
  }
  NameRecord in_case = record_;
  in_case.backoff = Backoff::after(record_.backoff, interruption(), kOrderWaits, context_.now(), settings);
  saving_ = name_.save_instead(std::move(in_case), [this] {
    if (name_.failure()) return std::exchange(done_, {})(Ending::failed);
    place_order();
  });
}

void Attempt::place_order() {
  OrderRequest request{.name = name_.place().name, .key = key_, .profile = context_.settings.acme.profile};
  if (record_.order) {
    request.url = record_.order->url;
    request.is_finalized = record_.order->is_finalized;
  }
  // An authority lets an account replace only its own certificates.
  if (name_.own_certificate() != nullptr && name_.has_valid_certificate() && !record_.is_adopted)
    request.replaces = name_.certificate()->renewal_id;
  order_.emplace(authority_.client(), solver_, std::move(request), static_cast<Order::Owner&>(*this));
}

// If this cannot be stored, the order waits in memory until it can.
void Attempt::on_order_progress(const std::string& url, bool is_finalized) {
  if (!record_.order) record_.order = {url, key_, context_.now()};
  record_.order->is_finalized = is_finalized;
  is_last_chance_ = false;
  if (record_.backoff) record_.backoff->retry_at = context_.now();  // a restart resumes the order at once
  saving_ = name_.save([this] {
    if (name_.failure()) return std::exchange(done_, {})(Ending::failed);
    order_->resume();
  });
}

void Attempt::on_order_finished(const Order::Outcome& outcome) {
  const std::optional<Failure> failure = outcome.failure ? outcome.failure : accept_chain(outcome.chain);
  if (outcome.challenge)
    solver_.note_outcome(*outcome.challenge, failure && failure->kind == Failure::Kind::validation);
  const Ending ending = failure ? recover(*failure, outcome) : Ending::certified;
  std::exchange(done_, {})(ending);
}

std::optional<Failure> Attempt::accept_chain(const std::string& chain) {
  // A key in the chain would be read in place of ours. Anything else that is not a chain can be fetched
  // again.
  if (chain.find("PRIVATE KEY") != kNowhere) return bad_certificate("the chain has a private key in it");
  if (chain.find("-----END CERTIFICATE-----") == kNowhere)
    return Failure::bad_answer("the certificate is not PEM");
  tls::CertificateReader reader;
  const Result<CertificatePtr> parsed =
      Certificate::parse(reader, concat(chain, chain.ends_with('\n') ? "" : "\n", key_.to_pem()),
                         name_.place().name, name_.place().certificate_file());
  if (!parsed) return bad_certificate(parsed.error().message);
  const Time now = context_.now();
  const config::CertificateSummary& summary = (*parsed)->summary;
  if ((*parsed)->has_expired(now))
    return bad_certificate(concat("it expired at ", certificates::format_time(summary.not_after)));
  if (summary.not_before > now + kUsualSkew && name_.has_valid_certificate()) {
    return bad_certificate(concat("it is not valid until ", certificates::format_time(summary.not_before)),
                           Failure::Kind::transient);
  }
  name_.take_certificate(*parsed);
  if (authority_.client().directory.renewal_info.empty())
    record_.renewal.schedule_check(now, {}, kRarestCheck);
  return std::nullopt;
}

Attempt::Ending Attempt::recover(Failure failure, const Order::Outcome& outcome) {
  const bool has_no_account = failure.problem.type == "accountDoesNotExist";
  if (has_no_account) authority_.forget_account();
  // The directory or the account's key may have changed.
  if (failure.kind != Failure::Kind::validation) authority_.forget_directory();
  if (record_.order && !has_no_account) failure.kind = judge_order(failure, outcome);
  if (!failure.spares_order()) record_.order.reset();
  const bool restarts = failure.kind == Failure::Kind::stale && options_.may_restart && !failure.retry_after;
  return restarts ? Ending::restarted : back_off(std::move(failure));
}

// Returns `transient` to keep the order, and `stale` to replace it at once. An order is replaced if it keeps
// failing and is old or has lost its certificate, or if an operator is waiting. A certificate that was issued
// counts against the authority's limit, so if the next goes missing too, ordering is not the cure.
Failure::Kind Attempt::judge_order(const Failure& failure, const Order::Outcome& outcome) {
  StoredOrder& order = *record_.order;
  order.is_accepted = order.is_accepted || outcome.is_accepted;
  const bool is_lost = outcome.may_be_issued && (!failure.spares_order() || failure.status == 404);
  if (!is_lost && !failure.spares_order()) return failure.kind;
  const Failure::Kind kept = is_lost ? Failure::Kind::transient : failure.kind;
  if (failure.retry_after || failure.status == 429 || failure.problem.type == "unreachable") return kept;

  const bool keeps_failing = ++order.misses >= kMostMisses && (is_lost || is_order_old());
  const bool is_given_up = is_last_chance_ && (outcome.has_seen_order || failure.is_client_error());
  if (!keeps_failing && !is_given_up) return kept;
  if (!is_lost && !order.is_accepted) return Failure::Kind::stale;
  const bool is_too_soon = record_.has_lost_order && context_.now() < order.created_at + kBetweenLostOrders;
  record_.has_lost_order = true;
  return is_too_soon ? kept : Failure::Kind::stale;
}

// A certificate that is about to expire cannot wait a day for one broken order.
bool Attempt::is_order_old() const {
  const Time created = record_.order->created_at;
  const Period left =
      name_.has_valid_certificate() ? name_.certificate()->summary.not_after - created : Period::max();
  return created + std::min<Period>(kOldestOrder, left / 2) < context_.now();
}

Attempt::Ending Attempt::back_off(Failure failure) {
  const Time now = context_.now();
  const Problem latest = failure.problem;
  const bool is_validation = failure.kind == Failure::Kind::validation;
  // While the kinds of challenge are tried in a row, the operator needs to see how each failed.
  if (is_validation && record_.backoff && record_.failed_challenges > 1 &&
      record_.failed_challenges <= solver_.challenge_types().size())
    failure.problem = both(record_.backoff->problem, latest);
  Backoff backoff =
      Backoff::after(record_.backoff, failure, kOrderWaits, now, context_.settings.order_digest);
  if (name_.has_valid_certificate()) {
    backoff.hurry_for(name_.certificate()->summary.not_after,
                      failure.kind == Failure::Kind::transient ? kOrderWaits.first : kShortestHurriedWait);
  }
  const bool goes_on = is_validation && solver_.has_untried_type();
  if (goes_on) backoff.retry_at = now;
  const std::string next = concat("at ", certificates::format_time(backoff.ends_at(now, backoff.settings)));
  telemetry::log(goes_on ? telemetry::Level::warn : telemetry::Level::error,
                 concat("cannot get a certificate for ", name_.place().name, ": ", latest.text(),
                        "; the next attempt is ", goes_on ? "now, with another challenge" : next));
  record_.backoff = std::move(backoff);
  return goes_on ? Ending::next_challenge : Ending::failed;
}

}  // namespace proxyd::manager
