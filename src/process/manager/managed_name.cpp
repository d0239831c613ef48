#include "process/manager/managed_name.h"

#include "core/os/random.h"
#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

using namespace std::chrono_literals;
using certificates::format_time;
using telemetry::Level;

constexpr Period kStorageRetry = 2s;
// An order that has failed for this long is dropped for a new one.
constexpr Period kOldestOrder = 24h;
// A stale order may be followed by a stale account, but more than that is a loop.
constexpr int kMostFreshStarts = 2;
// Clocks differ by this much without anything being wrong.
constexpr Period kUsualSkew = 1min;

Failure interruption() {
  return {Failure::Kind::transient, Problem::of("interrupted", "the last order was cut short by a restart",
                                                "check why proxyd stopped")};
}

Failure bad_certificate(std::string_view message) {
  return {Failure::Kind::refused,
          Problem::of("bad_certificate", concat("the authority's answer is unusable: ", message),
                      "check this machine's clock, and the authority's status page")};
}

}  // namespace

ManagedName::ManagedName(const Context& context, Authority& authority, const std::string& name,
                         CertificatePtr known, Callback on_idle)
    : context_(context),
      authority_(authority),
      place_(name, context.settings.acme.directory),
      on_idle_(on_idle),
      certificate_(std::move(known)) {}

ManagedName::~ManagedName() {
  order_.reset();  // this withdraws its challenge, which needs the other members
  for (const std::vector<Renewed>* waiters : {&awaiting_renewal_, &awaiting_delivery_}) {
    for (const Renewed& done : *waiters)
      done(Error{"a reload or an exit came first; `proxyctl certificates` shows what has happened"});
  }
}

const Certificate* ManagedName::own_certificate() const {
  return certificate_ && certificate_->file == place_.certificate_file() ? certificate_.get() : nullptr;
}

Time ManagedName::next_order() const {
  const Time now = context_.now();
  const std::optional<Backoff>& backoff = record_.backoff;
  if (backoff)
    return is_forced() ? backoff->demanded_until(now) : backoff->ends_at(now, context_.settings.order_digest);
  const Certificate* own = own_certificate();
  if (own == nullptr || is_forced() || record_.order) return {};
  return place_.is_local && own->summary.not_before > now ? Time() : record_.renewal.due_at(*own);
}

ManagedName::Plan ManagedName::plan() const {
  if (storage_failure_)
    return {is_loaded_ ? Job::save : Job::load, is_forced() ? Time() : *storage_failure_->next_attempt};
  if (!is_loaded_) return {Job::load, {}};
  const Certificate* own = own_certificate();
  if (own != nullptr && certificate_ != stored_) return {Job::save, {}};
  const Time order_at = next_order();
  if (place_.is_local) return {Job::sign_locally, order_at};
  if (own == nullptr || own->renewal_id.empty() || record_.backoff) return {Job::order, order_at};
  // A check that is further off than any that is ever scheduled shows that the clock was wrong.
  const Time now = context_.now();
  const Time check_at = record_.renewal.check_at > now + 25h ? now : record_.renewal.check_at;
  if (std::max(check_at, now) >= std::min(order_at, record_.renewal.wanted_at(*own)))
    return {Job::order, order_at};
  return {Job::ask_renewal_info, check_at};
}

void ManagedName::start(Job job) {
  job_ = job;
  const Time now = context_.now();
  const std::string& renewal_info = authority_.client().directory.renewal_info;
  switch (job) {
    case Job::load:
      operation_ = context_.storage.run(
          [place = place_, known = certificate_, now](Store& store) { return store.load(place, known, now); },
          std::bind_front(&ManagedName::on_loaded, this));
      return;
    case Job::save: return save_and_finish();
    case Job::sign_locally:
      operation_ =
          context_.storage.run([place = place_, now](Store& store) { return store.sign_locally(place, now); },
                               [this](const Result<CertificatePtr>& made) {
                                 made ? take_certificate(*made) : note_storage(made.error());
                                 made ? save_and_finish() : finish();
                               });
      return;
    case Job::order: return begin_order();
    case Job::ask_renewal_info:
      if (renewal_info.empty()) {
        record_.renewal.schedule_check(now, std::nullopt, 24h);
        return save_and_finish();
      }
      call_ = std::make_unique<Call>(
          authority_.client(), Call::Kind::get,
          concat(renewal_info, renewal_info.ends_with('/') ? "" : "/", certificate_->renewal_id), "",
          std::bind_front(&ManagedName::on_renewal_info, this));
  }
}

void ManagedName::renew(Renewed done) {
  const bool is_ordering = job_ == Job::order;
  awaiting_renewal_.push_back(std::move(done));
  if (is_ordering) return;
  record_.failed_challenges = 0;
  if (record_.backoff && next_order() > context_.now())
    refuse_renewal(record_.backoff->problem, next_order());
}

void ManagedName::refuse_renewal(const Problem& problem, std::optional<Time> next_attempt) {
  const Error error{
      concat("cannot renew ", name(), ": ", problem.text(),
             next_attempt ? concat("; the next attempt is at ", format_time(*next_attempt)) : "")};
  for (const Renewed& done : std::exchange(awaiting_renewal_, {})) done(error);
}

void ManagedName::set_obstacle(const std::optional<Obstacle>& obstacle) {
  if (obstacle_ == obstacle) return;
  obstacle_ = obstacle;
  publish();
}

void ManagedName::on_loaded(Result<Store::Name> loaded) {
  note_storage(loaded ? Result<>() : loaded.error());
  if (loaded) {
    is_loaded_ = true;
    certificate_ = loaded->certificate;
    if (loaded->is_stored) stored_ = certificate_;
    record_ = std::move(loaded->record);
    solver_.remove_leftover();
  }
  finish();
}

// Until the order's URL is stored, the record says that the attempt was interrupted. So a process that keeps
// dying here backs off, and one that cannot store anything orders nothing.
void ManagedName::begin_order() {
  const Time now = context_.now();
  if (record_.order && record_.order->created_at + kOldestOrder < now) record_.order.reset();
  if (record_.backoff && record_.backoff->settings != context_.settings.order_digest)
    record_.failed_challenges = 0;
  order_key_ = record_.order ? record_.order->key : PrivateKey::generate();
  const auto go_on = [this] {
    if (storage_failure_) return finish();
    const Certificate* own = own_certificate();
    order_ = std::make_unique<Order>(
        authority_.client(), solver_,
        OrderRequest{name(), *order_key_, record_.order ? record_.order->url : "",
                     context_.settings.acme.profile,
                     own != nullptr && !own->has_expired(context_.now()) ? own->renewal_id : ""},
        static_cast<Order::Owner&>(*this));
  };
  if (record_.order) return go_on();
  NameRecord in_case = record_;
  in_case.backoff =
      Backoff::after(record_.backoff, interruption(), kOrderWaits, now, context_.settings.order_digest);
  operation_ = save(std::move(in_case), go_on);
}

void ManagedName::on_order_created(const std::string& url) {
  record_.order = {url, *order_key_, context_.now()};
  if (record_.backoff) record_.backoff->retry_at = context_.now();  // a restart resumes the order at once
  operation_ = save_record([this] { order_->resume(); });
}

void ManagedName::on_order_finished(const Order::Outcome& outcome) {
  const std::optional<Failure> failure = outcome.failure ? outcome.failure : accept_chain(outcome.chain);
  if (outcome.challenge)
    solver_.note_outcome(*outcome.challenge, failure && failure->kind == Failure::Kind::validation);
  if (failure) take_failure(*failure);
  order_.reset();
  order_key_.reset();
  save_and_finish();
}

std::optional<Failure> ManagedName::accept_chain(const std::string& chain) {
  // A key in the chain would be read in place of ours. Anything else that is not a chain can be fetched
  // again.
  if (chain.find("PRIVATE KEY") != kNowhere) return bad_certificate("the chain has a private key in it");
  if (chain.find("-----END CERTIFICATE-----") == kNowhere)
    return Failure::bad_answer("the certificate is not PEM");
  tls::CertificateReader reader;
  const Result<CertificatePtr> parsed =
      Certificate::parse(reader, concat(chain, chain.ends_with('\n') ? "" : "\n", order_key_->to_pem()),
                         name(), place_.certificate_file());
  if (!parsed) return bad_certificate(parsed.error().message);
  const Time now = context_.now();
  const config::CertificateSummary& summary = (*parsed)->summary;
  if ((*parsed)->has_expired(now))
    return bad_certificate(concat("it expired at ", format_time(summary.not_after)));
  if (summary.not_before > now + kUsualSkew && certificate_ && !certificate_->has_expired(now)) {
    Failure early = bad_certificate(concat("it is not valid until ", format_time(summary.not_before)));
    early.kind = Failure::Kind::transient;
    return early;
  }
  take_certificate(*parsed);
  if (authority_.client().directory.renewal_info.empty())
    record_.renewal.schedule_check(now, std::nullopt, 24h);
  return std::nullopt;
}

void ManagedName::take_certificate(CertificatePtr certificate) {
  telemetry::log(Level::info, concat(own_certificate() != nullptr ? "renewed the" : "got a",
                                     " certificate for ", name(), " from ", certificate->summary.issuer,
                                     ", valid until ", format_time(certificate->summary.not_after)));
  record_ = {.renewal = record_.renewal.successor(own_certificate(), context_.now()),
             .next_challenge = record_.next_challenge};
  certificate_ = std::move(certificate);
  fresh_starts_ = 0;
  std::ranges::move(std::exchange(awaiting_renewal_, {}), back_inserter(awaiting_delivery_));
}

void ManagedName::take_failure(Failure failure) {
  const Time now = context_.now();
  if (failure.problem.type == "accountDoesNotExist") authority_.forget_account();
  // The directory or the account's key may have changed.
  if (failure.kind != Failure::Kind::validation) authority_.forget_directory();
  if (!failure.spares_order()) record_.order.reset();
  if (failure.kind == Failure::Kind::stale && ++fresh_starts_ <= kMostFreshStarts) return;
  fresh_starts_ = 0;

  const Problem latest = failure.problem;
  const bool is_validation = failure.kind == Failure::Kind::validation;
  // While the kinds of challenge are tried in a row, the operator needs to see how each failed.
  if (is_validation && record_.backoff && record_.failed_challenges > 1 &&
      record_.failed_challenges <= solver_.challenge_types().size()) {
    const Problem& earlier = record_.backoff->problem;
    failure.problem = Problem::of(
        latest.type, concat(earlier.message, "; then ", latest.message),
        earlier.advice == latest.advice ? latest.advice : concat(earlier.advice, "; or ", latest.advice));
  }
  Backoff& backoff = record_.backoff.emplace(
      Backoff::after(record_.backoff, failure, kOrderWaits, now, context_.settings.order_digest));
  const bool goes_on = is_validation && solver_.has_untried_type();
  if (goes_on) backoff.retry_at = now;
  const Time next = backoff.ends_at(now, backoff.settings);
  telemetry::log(
      goes_on ? Level::warn : Level::error,
      concat("cannot get a certificate for ", name(), ": ", latest.text(), "; the next attempt is ",
             goes_on ? "now, with another challenge" : concat("at ", format_time(next))));
  if (!goes_on) refuse_renewal(failure.problem, next);
}

void ManagedName::on_renewal_info(const Reply& reply) {
  const Time now = context_.now();
  const Result<Window> window =
      reply.failure ? Error{reply.failure->problem.message} : parse_renewal_info(reply.response.body);
  if (window) {
    record_.renewal.take_suggestion(*window, *certificate_, os::random_number());
  } else {
    telemetry::log(Level::info, concat("no renewal information for ", name(), ": ", window.error().message));
  }
  record_.renewal.schedule_check(now, retry_after_of(reply.response, now), window ? 6h : 1h);
  call_.reset();
  save_and_finish();
}

Storage::Handle ManagedName::save_record(std::function<void()> then) {
  return save(record_, std::move(then));
}

Storage::Handle ManagedName::save(NameRecord record, std::function<void()> then) {
  const Certificate* own = own_certificate();
  if (own != nullptr) record.serial = own->summary.serial;
  const CertificatePtr unstored = own != nullptr && certificate_ != stored_ ? certificate_ : nullptr;
  return context_.storage.run(
      [place = place_, record = std::move(record), unstored](Store& store) {
        const Result<> saved = unstored ? store.save(*unstored) : Result<>();
        return saved ? store.save(place, record) : saved;
      },
      [this, unstored, then = std::move(then)](const Result<>& saved) {
        if (saved && unstored) stored_ = unstored;
        note_storage(saved);
        then();
      });
}

void ManagedName::note_storage(const Result<>& outcome) {
  if (outcome) return storage_failure_.reset();
  const Problem problem = Failure::of_storage(outcome.error()).problem;
  if (!storage_failure_ || storage_failure_->problem != problem)
    telemetry::log(Level::error, concat("cannot keep a certificate for ", name(), ": ", problem.text()));
  storage_failure_ = {problem, storage_failure_ ? storage_failure_->failures + 1 : 1,
                      context_.now() + kStorageRetry};
}

void ManagedName::save_and_finish() {
  operation_ = save_record([this] { finish(); });
}

void ManagedName::finish() {
  job_.reset();
  if (storage_failure_) refuse_renewal(storage_failure_->problem, std::nullopt);
  publish();
  if (!awaiting_delivery_.empty()) {
    delivery_ = context_.publisher.when_delivered([this] {
      for (const Renewed& done : std::exchange(awaiting_delivery_, {}))
        done(Time(certificate_->summary.not_after));
    });
  }
  on_idle_();
}

void ManagedName::publish() {
  certificates::Entry entry{.name = name(), .challenge = solver_.challenge()};
  if (certificate_ && std::exchange(published_, certificate_) != certificate_) entry.issued = *certificate_;
  if (is_loaded_) entry.next_attempt = std::max(next_order(), context_.now());
  if (const std::optional<Obstacle>& obstacle = storage_failure_ ? storage_failure_ : obstacle_) {
    entry.problem = obstacle->problem;
    entry.failures = obstacle->failures;
    entry.next_attempt = obstacle->next_attempt;
  } else if (record_.backoff) {
    entry.problem = record_.backoff->problem;
    entry.failures = record_.backoff->failures;
  }
  context_.publisher.publish(std::move(entry));
}

}  // namespace proxyd::manager
