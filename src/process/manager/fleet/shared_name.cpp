#include "process/manager/fleet/shared_name.h"

#include "core/base/encoding.h"
#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

// After a backoff, a daemon lets this long pass for each failure of its own, so one that is broken comes
// last.
constexpr Duration kHandicap = std::chrono::seconds(1);
constexpr uint32_t kMostHandicaps = 10;
// Until it has failed this often, a daemon with a stored order comes first, since that may have been issued.
constexpr uint32_t kMostResumptions = 3;

}  // namespace

SharedName::SharedName(const Context& context, StoredName& name, Owner& owner)
    : context_(context), link_(*context.fleet), stored_(name), owner_(owner) {
  link_.add(name.place().name, *this);
}

bool SharedName::is_held_by_another() const {
  const std::string& holder = watcher_.lease().holder;
  const NameRecord& record = stored_.record();
  return !holder.empty() && holder != lease_.token() && !(record.order && holder == record.lease);
}

std::string SharedName::ordered_by() const { return is_held_by_another() ? watcher_.lease().label : ""; }

bool SharedName::must_wait() const { return is_held_by_another() || (!is_compared_ && !link_.is_down()); }

// The token is stored with the order, so that after an upgrade or a crash the next manager has the lease.
void SharedName::acquire(bool is_forced, Lease::Done done) {
  NameRecord& record = stored_.record();
  if (!lease_.is_held() && (!record.order || record.lease.empty())) record.lease = link_.member().id;
  const bool comes_first = is_forced || !record.backoff || (record.order && own_failures_ < kMostResumptions);
  const Duration delay = comes_first ? Duration() : kHandicap * std::min(own_failures_ + 1, kMostHandicaps);
  lease_.acquire(record.lease, watcher_.lease(), delay, std::move(done));
}

void SharedName::note_failure() {
  ++own_failures_;
  has_adopted_backoff_ = false;
  has_new_failure_ = true;
  has_sent_failure_ = false;
  link_.request_exchange(name());
}

bool SharedName::drop_needless_backoff() {
  NameRecord& record = stored_.record();
  const Certificate* own = stored_.own_certificate();
  if (!has_adopted_backoff_ || !record.backoff || record.order || own == nullptr ||
      record.renewal.due_at(*own) <= context_.now())
    return false;
  record.backoff.reset();
  record.failed_challenges = 0;
  return true;
}

void SharedName::note_renewal() {
  joining_ = Joining::commanded;
  link_.request_exchange(name());
}

void SharedName::fill(Exchange& exchange) {
  exchange.file = stored_.place().certificate_file();
  if (stored_.own_certificate() != nullptr) exchange.held = stored_.certificate();
  if (!stored_.record().backoff) has_new_failure_ = false;
  if (versions_) exchange.known = *versions_;
  if (is_compared_ && standing() == Standing::ahead) offer_certificate(exchange);
  if (is_compared_ && has_failure_to_offer()) offer_failure(exchange);
  has_sent_failure_ = exchange.failure.has_value();
  if (joining_ == Joining::commanded) joining_ = Joining::asked;
  // A confirmation also says that this daemon has put back what it has.
  if (is_compared_ || watcher_.lease().challenge) watcher_.fill(exchange);
  lease_.fill(exchange);
  // A name and its wildcard use the same TXT record, and a hook need not cope with two values at once.
  if (context_.settings.acme.dns_hook)
    exchange.sibling = name().starts_with('*') ? name().substr(2) : "*." + name();
}

void SharedName::take(const NameView& view) {
  take_records(view);
  watcher_.take(view.lease);
  if (stored_.is_loaded()) {
    const bool is_first = !std::exchange(is_compared_, true);
    const News news{.has_certificate = adopt_certificate(), .has_failure = adopt_failure()};
    if (is_first || news.has_certificate || news.has_failure) owner_.on_fleet_news(news);
    if (standing() == Standing::ahead || has_failure_to_offer() || (is_first && !view.lease.holder.empty()))
      link_.request_exchange(
          name(), view.lease.holder.empty() ? FleetLink::Urgency::routine : FleetLink::Urgency::urgent);
  }
  if (is_held_by_another() && joining_ == Joining::asked) joining_ = Joining::joined;
  // Both may have begun an order while Redis was down. One that may have been issued is worth finishing.
  const std::optional<StoredOrder>& order = stored_.record().order;
  if (is_held_by_another() && lease_.is_held() && !(order && order->is_finalized)) owner_.make_way();
  lease_.take(view.lease);
}

void SharedName::take_records(const NameView& view) {
  const bool is_known = versions_ && versions_->certificate == view.versions.certificate;
  if (has_sent_failure_ && (is_known || view.failure)) has_new_failure_ = false;
  versions_ = view.versions;
  failure_ = view.failure;
  if (is_known) return;
  own_failures_ = 0;
  certificate_.reset();
  if (!view.certificate) return;
  if (const Result<CheckedCertificate>& checked = *view.certificate) {
    certificate_ = *checked;
  } else {
    telemetry::log(telemetry::Level::warn, concat("ignoring the fleet's certificate for ", name(), ": ",
                                                  printable_ascii(checked.error().message)));
  }
}

SharedName::Standing SharedName::standing() const {
  const Time now = context_.now();
  const Certificate* own = stored_.own_certificate();
  const bool has_own = own != nullptr && !own->has_expired(now);
  if (!certificate_ || certificate_->certificate->has_expired(now))
    return has_own ? Standing::ahead : Standing::level;
  if (!has_own) return Standing::behind;
  const std::string& shared_serial = certificate_->certificate->summary.serial;
  if (shared_serial == own->summary.serial) return Standing::level;
  return std::pair(stored_.rank(), own->summary.serial) > std::pair(certificate_->rank, shared_serial)
             ? Standing::ahead
             : Standing::behind;
}

bool SharedName::adopt_certificate() {
  if (standing() != Standing::behind || !owner_.make_way()) return false;
  stored_.adopt_certificate(certificate_->certificate, certificate_->rank, certificate_->hasty_renewals);
  has_new_failure_ = false;
  return true;
}

// Each version is weighed once, so that it cannot undo what `renew` or a reload has done here since.
bool SharedName::adopt_failure() {
  NameRecord& record = stored_.record();
  if (!failure_ || versions_->failure == weighed_failure_ || has_new_failure_ ||
      standing() != Standing::level)
    return false;
  const bool is_news = failure_->follows(record.backoff);
  if (is_news && !owner_.make_way()) return false;
  weighed_failure_ = versions_->failure;
  if (!is_news) return false;
  const Time demanded = record.backoff ? record.backoff->demanded_until(context_.now()) : Time();
  record.backoff = failure_->backoff_for(context_.settings.order_digest, context_.now());
  if (demanded > context_.now())
    record.backoff->retry_after = std::max(record.backoff->retry_after, demanded);
  has_adopted_backoff_ = true;
  record.next_challenge = failure_->next_challenge;
  record.failed_challenges = failure_->failed_challenges;
  stored_.note_change();
  return true;
}

bool SharedName::has_failure_to_offer() const {
  const std::optional<Backoff>& backoff = stored_.record().backoff;
  if (!backoff || standing() == Standing::behind) return false;
  const Time now = context_.now();
  return has_new_failure_ || (!failure_ && backoff->ends_at(now, context_.settings.order_digest) > now);
}

// The rank is raised above that of an expired certificate, or a daemon with a slow clock would put that back.
void SharedName::offer_certificate(Exchange& exchange) {
  if (certificate_ && certificate_->rank > stored_.rank()) {
    stored_.record().rank = certificate_->rank + Period(1);
    stored_.note_change();
  }
  const Certificate& own = *stored_.certificate();
  exchange.certificate = {own.pem, stored_.rank(), stored_.record().renewal.hasty_renewals};
  exchange.certificate_life = own.summary.not_after - context_.now() + std::chrono::days(1);
}

void SharedName::offer_failure(Exchange& exchange) {
  const NameRecord& record = stored_.record();
  SharedFailure& failure = exchange.failure.emplace(
      SharedFailure{*record.backoff, failure_ ? failure_->failed_settings : std::vector<std::string>(),
                    record.next_challenge, record.failed_challenges});
  if (std::ranges::count(failure.failed_settings, failure.backoff.settings) == 0)
    failure.failed_settings.push_back(failure.backoff.settings);
  // The advice is often about "this machine".
  if (has_new_failure_) failure.backoff.problem.message.insert(0, concat("on ", link_.member().label, ": "));
}

}  // namespace proxyd::manager
