#include "process/manager/keeper.h"

#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

using Job = ManagedName::Job;

// Most of an order's time is spent waiting, so many can be open without loading the authority.
constexpr size_t kOrdersAtOnce = 256;
// A review looks at every name, so those that follow a burst of events are merged.
constexpr Duration kReviewDelay = std::chrono::milliseconds(5);
// Plans are in wall time, which may jump, and which goes on while a machine is suspended.
constexpr Period kReviewInterval = std::chrono::seconds(1);
constexpr size_t kMostNamesLogged = 5;

}  // namespace

Keeper::Keeper(const Context& context, Callback on_change)
    : context_(context),
      on_change_(on_change),
      authority_(context_, std::bind_front(&Keeper::on_connected, this)) {}

void Keeper::take_names(const KnownCertificates& known) {
  std::unordered_map<std::string_view, std::unique_ptr<ManagedName>> before;
  for (std::unique_ptr<ManagedName>& name : std::exchange(names_, {})) {
    const std::string_view key = name->name();
    before.emplace(key, std::move(name));
  }
  for (const std::string& name : context_.settings.names) {
    if (auto kept = before.extract(name)) {
      names_.push_back(std::move(kept.mapped()));
      continue;
    }
    const auto certificate = known.find(name);
    names_.push_back(std::make_unique<ManagedName>(context_, authority_, name,
                                                   certificate != known.end() ? certificate->second : nullptr,
                                                   Callback::to<&Keeper::review_soon>(this)));
  }
  is_settled_ = false;
  review_soon();
}

ManagedName* Keeper::find(const std::string& name) const {
  const auto found = std::ranges::find(names_, name, &ManagedName::name);
  return found != names_.end() ? found->get() : nullptr;
}

void Keeper::renew(ManagedName& name, ManagedName::Renewed done) {
  name.renew(std::move(done));
  review_soon();
}

KnownCertificates Keeper::certificates() const {
  KnownCertificates known;
  for (const std::unique_ptr<ManagedName>& name : names_) known.emplace(name->name(), name->certificate());
  return known;
}

void Keeper::review_soon() {
  const Instant soon = context_.loop.now() + kReviewDelay;
  if (!review_timer_.armed() || soon < review_timer_.deadline()) context_.loop.arm_at(review_timer_, soon);
}

void Keeper::review() {
  context_.loop.arm(review_timer_, kReviewInterval);
  if (is_open_) {
    review_names();
  } else {
    open_store();
  }
  on_change_();
}

void Keeper::open_store() {
  if (opening_ || context_.loop.now() < next_opening_) return;
  opening_ = context_.storage.run([](Store& store) { return store.open(); },
                                  std::bind_front(&Keeper::on_opened, this));
}

void Keeper::on_opened(const Result<>& outcome) {
  opening_.reset();
  is_open_ = static_cast<bool>(outcome);
  if (is_open_) {
    if (store_problem_) telemetry::log(telemetry::Level::info, "the certificates' folder can be used again");
    return review();
  }
  const Problem problem = Failure::of_storage(outcome.error()).problem;
  if (std::exchange(store_problem_, problem) != problem)
    telemetry::log(telemetry::Level::error, concat("cannot get or renew certificates: ", problem.text()));
  for (const std::unique_ptr<ManagedName>& name : names_) name->set_obstacle(Obstacle{problem, 1});
  next_opening_ = context_.loop.now() + kReviewInterval / 2;
  is_settled_ = true;
  on_change_();
}

void Keeper::review_names() {
  const auto uses_authority = [](const auto& name) {
    return name->job() && ManagedName::needs_authority(*name->job());
  };
  const auto uses_store = [](const auto& name) {
    return name->job() && !ManagedName::needs_authority(*name->job());
  };
  Review review{.now = context_.now(),
                .running = static_cast<size_t>(std::ranges::count_if(names_, uses_authority))};
  for (const std::unique_ptr<ManagedName>& name : names_) {
    if (!name->job()) start_if_due(*name, review);
  }
  is_settled_ = std::ranges::none_of(names_, uses_store);
  if (review.wait && context_.loop.now() + *review.wait < review_timer_.deadline())
    context_.loop.arm(review_timer_, *review.wait);
  if (!review.waiting.empty() && !authority_.is_connecting()) connect_for(review.waiting);
}

void Keeper::start_if_due(ManagedName& name, Review& review) {
  const ManagedName::Plan plan = name.plan();
  const bool needs_authority = ManagedName::needs_authority(plan.job);
  if (plan.at <= review.now && needs_authority && !authority_.is_ready()) {
    if (plan.job != Job::order) name.set_obstacle(std::nullopt);
    if (plan.job == Job::order && name.has_valid_certificate())
      authority_.hurry_for(name.certificate()->summary.not_after);
    return review.waiting.push_back(&name);
  }
  name.set_obstacle(std::nullopt);
  if (plan.at > review.now) {
    if (plan.at < review.now + review.wait.value_or(kReviewInterval)) review.wait = plan.at - review.now;
    return;
  }
  if (needs_authority && review.running >= kOrdersAtOnce && !name.is_forced()) return;
  if (needs_authority) ++review.running;
  name.start(plan.job);
}

void Keeper::connect_for(const std::vector<ManagedName*>& waiting) {
  const bool is_forced = std::ranges::any_of(waiting, &ManagedName::is_forced);
  if (authority_.next_attempt(is_forced) <= context_.now()) return authority_.connect(is_forced);
  for (ManagedName* name : waiting) {
    if (waits_to_order(*name)) name->set_obstacle(authority_obstacle());
  }
}

Obstacle Keeper::authority_obstacle() const {
  return {authority_.backoff()->problem, authority_.backoff()->failures,
          authority_.next_attempt(/*is_forced=*/false)};
}

void Keeper::on_connected(bool has_tried) {
  review_soon();
  if (!has_tried || !authority_.backoff()) return;
  const Obstacle obstacle = authority_obstacle();
  std::string listed;
  size_t count = 0;
  for (const std::unique_ptr<ManagedName>& name : names_) {
    if (!waits_to_order(*name)) continue;
    name->set_obstacle(obstacle);
    if (++count <= kMostNamesLogged) listed += concat(count > 1 ? ", " : "", name->name());
  }
  if (count > kMostNamesLogged) listed += concat(" and ", count - kMostNamesLogged, " more");
  telemetry::log(count > 0 ? telemetry::Level::error : telemetry::Level::warn,
                 concat(count > 0 ? "cannot get a certificate for " : "cannot ask when to renew", listed,
                        ": ", obstacle.problem.text(), "; the next attempt is at ",
                        certificates::format_time(*obstacle.next_attempt)));
}

bool Keeper::waits_to_order(const ManagedName& name) const {
  if (name.job()) return false;
  const ManagedName::Plan plan = name.plan();
  return plan.job == Job::order && plan.at <= context_.now();
}

}  // namespace proxyd::manager
