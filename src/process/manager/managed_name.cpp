#include "process/manager/managed_name.h"

#include "core/os/random.h"
#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

// A stale order may be followed by a stale account, but more than that is a loop.
constexpr int kMostRestarts = 2;
constexpr std::chrono::hours kUsualCheck{6};
constexpr std::chrono::hours kCheckAfterFailure{1};

}  // namespace

ManagedName::ManagedName(const Context& context, Authority& authority, const std::string& name,
                         CertificatePtr known, Callback on_idle)
    : context_(context),
      authority_(authority),
      on_idle_(on_idle),
      stored_(context, name, std::move(known)),
      shared_(context.fleet != nullptr && !stored_.place().is_local
                  ? std::make_unique<SharedName>(context, stored_, static_cast<Owner&>(*this))
                  : nullptr) {}

// The workers keep answering a challenge in progress, since whoever manages the name next resumes its order.
ManagedName::~ManagedName() {
  is_leaving_ = true;
  attempt_.reset();
  for (const auto& answer : answers_) answer();
  for (const Renewed& done : renewals_)
    done(Error{"a reload or an exit came first; `proxyctl certificates` shows what has happened"});
}

Time ManagedName::next_order() const {
  const Time now = context_.now();
  const NameRecord& record = stored_.record();
  if (const std::optional<Backoff>& backoff = record.backoff)
    return is_forced() ? backoff->demanded_until(now) : backoff->ends_at(now, context_.settings.order_digest);
  const Certificate* own = stored_.own_certificate();
  if (own == nullptr || is_forced() || record.order) return {};
  return stored_.place().is_local && own->summary.not_before > now ? Time() : record.renewal.due_at(*own);
}

ManagedName::Plan ManagedName::plan() const {
  const Time storage_at = stored_.failure() && !is_forced() ? *stored_.failure()->next_attempt : Time();
  if (!stored_.is_loaded()) return {Job::load, storage_at};
  if (stored_.needs_saving()) return {Job::save, storage_at};
  const Time order_at = next_order();
  if (stored_.place().is_local) return {Job::sign_locally, stored_.failure() ? storage_at : order_at};
  const Certificate* own = stored_.own_certificate();
  if (own == nullptr || own->renewal_id.empty()) return plan_order(order_at);
  // There is nothing to ask once an order is due, or is wanted and only held back.
  const Renewal& renewal = stored_.record().renewal;
  const Time check_at = renewal.next_check(context_.now());
  const bool is_worth_asking = check_at < std::min(order_at, renewal.wanted_at(*own));
  return is_worth_asking ? Plan{Job::ask_renewal_info, check_at} : plan_order(order_at);
}

ManagedName::Plan ManagedName::plan_order(Time at) const {
  return {Job::order, shared_ && shared_->must_wait() ? Time::max() : at};
}

void ManagedName::start(Job job) {
  job_ = job;
  switch (job) {
    case Job::load:
      operation_ = stored_.load([this] {
        if (stored_.is_loaded()) solver_.take_over();
        if (stored_.is_loaded() && shared_) shared_->note_change();
        finish();
      });
      return;
    case Job::save: return save_and_finish();
    case Job::sign_locally:
      operation_ = stored_.sign_locally([this] {
        if (stored_.failure()) return finish();
        save_and_finish(/*is_certified=*/true);
      });
      return;
    case Job::order:
      if (!shared_) return start_attempt();
      if (!is_forced() && shared_->drop_needless_backoff()) return save_and_finish();
      return shared_->acquire(is_forced(), std::bind_front(&ManagedName::on_lease_decided, this));
    case Job::ask_renewal_info: return ask_renewal_info();
  }
}

void ManagedName::renew(Renewed done) {
  if (shared_ && !is_forced()) shared_->note_renewal();
  renewals_.push_back(std::move(done));
  if (job_ == Job::order) return;
  NameRecord& record = stored_.record();
  if (record.backoff && next_order() > context_.now())
    return refuse_renewals(record.backoff->problem, next_order());
  record.failed_challenges = 0;
}

void ManagedName::set_obstacle(const std::optional<Obstacle>& obstacle) {
  if (std::exchange(obstacle_, obstacle) != obstacle) publish();
  if (obstacle) refuse_renewals(obstacle->problem, obstacle->next_attempt);
}

void ManagedName::on_lease_decided() {
  const bool may_order = shared_->lease().is_held() && !shared_->must_wait();
  if (may_order && authority_.is_ready()) return start_attempt();
  // Another name's failure may have put the account in doubt meanwhile. The Keeper then connects first.
  may_order ? shared_->lease().linger() : shared_->lease().release();
  finish();
}

void ManagedName::start_attempt() {
  attempt_ = std::make_unique<Attempt>(
      context_, authority_, stored_, solver_,
      Attempt::Options{.may_restart = restarts_ < kMostRestarts, .is_forced = is_forced()},
      std::bind_front(&ManagedName::on_attempt_ended, this));
}

void ManagedName::on_attempt_ended(Attempt::Ending ending) {
  attempt_.reset();
  solver_.withdraw();
  if (shared_) {
    const bool is_due_at_once =
        ending == Attempt::Ending::restarted || ending == Attempt::Ending::next_challenge;
    if (ending == Attempt::Ending::failed || ending == Attempt::Ending::next_challenge)
      shared_->note_failure();
    is_due_at_once ? shared_->lease().linger() : shared_->lease().release();
  }
  restarts_ = ending == Attempt::Ending::restarted ? restarts_ + 1 : 0;
  operation_ = stored_.save([this, ending] {
    finish(ending == Attempt::Ending::certified);
    if (const std::optional<Backoff>& backoff = stored_.record().backoff;
        backoff && ending == Attempt::Ending::failed)
      refuse_renewals(backoff->problem, backoff->ends_at(context_.now(), backoff->settings));
  });
}

// An operator's renewal is not given up for a certificate that may be older than the command.
bool ManagedName::make_way() {
  if (attempt_ && is_forced() && !shared_->has_joined_order()) return false;
  if (attempt_ || shared_->lease().is_waiting()) {
    attempt_.reset();
    solver_.withdraw();
    shared_->lease().release();
  } else if (!std::exchange(call_, nullptr)) {
    return true;
  }
  stored_.note_change();
  job_.reset();
  on_idle_();
  return true;
}

// A certificate is stored before it is served, unless a write is already in progress.
void ManagedName::on_fleet_news(SharedName::News news) {
  const bool has_joined = shared_->has_joined_order();
  if (news.has_certificate && !job_) {
    job_ = Job::save;
    return save_and_finish(/*is_certified=*/has_joined && is_forced());
  }
  if (news.has_certificate && has_joined) answer_renewals(Time(certificate()->summary.not_after));
  if (news.has_failure) {
    const Backoff& backoff = *stored_.record().backoff;
    const Time end = backoff.ends_at(context_.now(), backoff.settings);
    if ((has_joined ? end : next_order()) > context_.now()) refuse_renewals(backoff.problem, end);
  }
  publish();
  on_idle_();
}

void ManagedName::ask_renewal_info() {
  const std::string& base = authority_.client().directory.renewal_info;
  if (base.empty()) {
    stored_.record().renewal.schedule_check(context_.now(), {}, kRarestCheck);
    return save_and_finish();
  }
  call_ = std::make_unique<Call>(authority_.client(), Call::Kind::get,
                                 concat(base, base.ends_with('/') ? "" : "/", certificate()->renewal_id), "",
                                 std::bind_front(&ManagedName::on_renewal_info, this));
}

void ManagedName::on_renewal_info(const Reply& reply) {
  const Time now = context_.now();
  Renewal& renewal = stored_.record().renewal;
  const Result<Window> window =
      reply.failure ? Error{reply.failure->problem.message} : parse_renewal_info(reply.response.body);
  if (window) {
    renewal.take_suggestion(*window, *certificate(), os::random_number());
  } else {
    telemetry::log(telemetry::Level::info,
                   concat("no renewal information for ", name(), ": ", window.error().message));
  }
  renewal.schedule_check(now, retry_after_of(reply.response, now), window ? kUsualCheck : kCheckAfterFailure);
  call_.reset();
  save_and_finish();
}

void ManagedName::save_and_finish(bool is_certified) {
  operation_ = stored_.save([this, is_certified] { finish(is_certified); });
}

void ManagedName::finish(bool is_certified) {
  job_.reset();
  const std::optional<Obstacle>& unsaved = stored_.failure();
  if (is_certified && unsaved) {
    answer_renewals(Error{concat("the new certificate for ", name(),
                                 " is in use, but is not stored: ", unsaved->problem.text())});
  } else if (is_certified) {
    answer_renewals(Time(certificate()->summary.not_after));
  } else if (unsaved) {
    refuse_renewals(unsaved->problem, std::nullopt);
  }
  publish();
  on_idle_();
}

void ManagedName::refuse_renewals(const Problem& problem, std::optional<Time> next_attempt) {
  answer_renewals(Error{concat(
      "cannot renew ", name(), ": ", problem.text(),
      next_attempt ? concat("; the next attempt is at ", certificates::format_time(*next_attempt)) : "")});
}

void ManagedName::answer_renewals(const Result<Time>& outcome) {
  if (renewals_.empty()) return;
  for (Renewed& done : std::exchange(renewals_, {}))
    answers_.emplace_back(std::bind_front(std::move(done), outcome));
  publish();
  delivery_ = context_.publisher.when_delivered([this] {
    for (const auto& answer : std::exchange(answers_, {})) answer();
  });
}

void ManagedName::publish() {
  if (is_leaving_) return;
  certificates::Entry entry{.name = name(), .challenge = solver_.challenge()};
  if (shared_) {
    entry.ordered_by = shared_->ordered_by();
    if (shared_->answer() && (!entry.challenge || entry.challenge->is_empty()))
      entry.challenge = shared_->answer();
  }
  if (certificate() && std::exchange(published_, certificate()) != certificate())
    entry.issued = *certificate();
  if (stored_.is_loaded()) entry.next_attempt = std::max(next_order(), context_.now());
  if (const std::optional<Obstacle>& obstacle = stored_.failure() ? stored_.failure() : obstacle_) {
    entry.problem = obstacle->problem;
    entry.failures = obstacle->failures;
    entry.next_attempt = obstacle->next_attempt;
  } else if (const std::optional<Backoff>& backoff = stored_.record().backoff) {
    entry.problem = backoff->problem;
    entry.failures = backoff->failures;
  }
  context_.publisher.publish(std::move(entry));
}

}  // namespace proxyd::manager
