// What a Call does when an attempt fails.
#include <algorithm>

#include "handlers/backend/call.h"
#include "handlers/backend/faults.h"
#include "services/dns/reachability.h"
#include "services/telemetry/log.h"

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBacklogPause = 5ms;
constexpr Duration kDescriptorPause = 20ms;
constexpr Duration kLongestWaitForDescriptor = 250ms;

// A Unix server that is restarting may have removed its socket.
bool is_refusal(const Failure& failure) {
  const int code = failure.fault.system_code;
  return failure.reached == Reached::no_connection &&
         (code == ECONNREFUSED || code == ENOENT || code == EADDRNOTAVAIL);
}

bool is_unreachable(const Failure& failure, const Server& server) {
  return failure.reached == Reached::no_connection && !server.address.is_unix() &&
         dns::is_unreachable(failure.fault.system_code);
}

// How near a failure to connect came to the server.
int nearness(const Failure& failure) {
  if (dns::is_unreachable(failure.fault.system_code)) return 0;
  if (failure.fault.kind == http::FaultKind::connect_timeout) return 1;
  return is_refusal(failure) ? 2 : 3;
}

// Nothing tells which IPv6 address of a name goes with which IPv4 address.
bool may_be_one_server(const Server& one, const balance::ServerInfo& other) {
  if (one.address.family() == other.address.family() || one.address.port() != other.address.port())
    return false;
  return one.authority == other.source ||
         (one.address.ip().is_loopback() && other.address.ip().is_loopback());
}

bool is_servers_doing(const http::Fault& fault) { return fault.blame() == http::Blame::server; }

// An attempt that got no thread is not repeated, though it never began.
bool may_have_been_seen(const Failure& failure) {
  return failure.reached >= Reached::no_answer && failure.fault.blame() != http::Blame::overload;
}

}  // namespace

void Call::on_failed(const Failure& failure) {
  if (response_ended_) return on_upload_failed(failure.fault);
  attempt_.reset();
  if (stream_ != nullptr && (wait_out(failure) || try_twin(failure))) return;
  const Failure outcome = settle_twins(failure);
  const bool is_stale = was_stale(outcome);
  // The job itself may be the cause, and its queue counts and spaces its attempts.
  const bool is_left_to_queue =
      order_.priority == config::Priority::background && !is_stale && may_have_been_seen(outcome);
  if (!is_stale && is_servers_doing(outcome.fault)) {
    report_error(outcome);
    if (!is_left_to_queue) blame_server(outcome);
  }
  if (std::exchange(spent_budget_, false)) pool_->retry_budget().note_failed(slot_request_.fair_key);
  if (stream_ == nullptr) return finish();
  if (may_have_been_seen(outcome)) order_.trace.reached_server = true;
  if (is_left_to_queue || !is_safe_to_repeat(outcome)) return give_up(outcome.fault);
  // A pooled connection that had gone stale says nothing about its server, so that costs no retry.
  is_stale ? attempt(nullptr) : retry(outcome);
}

// Two failures to connect only mean "not now". True if this has dealt with it.
bool Call::wait_out(const Failure& failure) {
  if (failure.fault.system_code == EMFILE) {
    const Duration waited = loop_.now() - stage_began_;
    if (waited >= limits_.connect_timeout) return false;
    const bool has_freed = context_.free_descriptors(order_.client_hash);
    if (!has_freed && waited >= kLongestWaitForDescriptor) return false;
    loop_.arm(wait_, has_freed ? Duration() : kDescriptorPause);
    return true;
  }
  if (failure.fault.system_code != EAGAIN || !server_->address.is_unix()) return false;
  // The kernel offers no way to wait for a full Unix backlog. While the server goes on answering others, the
  // wait may outlast the time allowed for connecting.
  const Instant last_sign_of_life =
      std::clamp(server_->last_answer, stage_began_, stage_began_ + limits_.response_timeout);
  if (loop_.now() < last_sign_of_life + limits_.connect_timeout) {
    awaits_backlog_ = true;
    wait_until(loop_.now() + kBacklogPause);
  } else {
    on_failed({faults::kConnectTimeout, Reached::no_connection});
  }
  return true;
}

// A server with an address in each family may listen on only one. True if the other is being tried, in the
// same slot.
bool Call::try_twin(const Failure& failure) {
  if (twin_failure_ || failure.reached != Reached::no_connection || !is_servers_doing(failure.fault))
    return false;
  std::shared_ptr<Server> twin = pool_->switch_address(*server_);
  if (!twin) return false;
  twin_failure_ = failure;
  order_.trace.server = server_ = std::move(twin);
  attempt(nullptr);
  return true;
}

// If neither address could be connected to, the one that came nearer stands for the server.
Failure Call::settle_twins(const Failure& failure) {
  const std::optional<Failure> first = std::exchange(twin_failure_, {});
  if (!first || stream_ == nullptr || failure.reached != Reached::no_connection ||
      nearness(failure) > nearness(*first)) {
    return failure;
  }
  if (std::shared_ptr<Server> other = pool_->switch_address(*server_))
    order_.trace.server = server_ = std::move(other);
  return *first;
}

bool Call::is_safe_to_repeat(const Failure& failure) {
  const Reached reached = failure.reached;
  if (reached == Reached::too_far || (reached == Reached::no_answer && !order_.request.is_idempotent()))
    return false;
  return history_.allows_sending_after(failure) && stream_->rewind_body();
}

void Call::report_error(const Failure& failure) {
  pool_->board().note_error(server_->id,
                            {.type = failure.fault.proxy_status(),
                             .cause = faults::describe(failure.fault),
                             .was_sent = may_have_been_seen(failure),
                             .is_repeat = std::exchange(last_to_fail_, server_->id) == server_->id,
                             .was_cut_off = answer_began_},
                            loop_.now());
}

void Call::blame_server(const Failure& failure) {
  const http::Fault& fault = failure.fault;
  // Its address may have passed from one name in `servers` to another.
  if (fault.kind == http::FaultKind::backend_certificate) pool_->forget(server_->id);
  const Duration ejected_for = is_unreachable(failure, *server_)
                                   ? pool_->board().report_unreachable(server_->id, loop_.now())
                                   : pool_->board().report_failure(server_->id, loop_.now());
  if (ejected_for == Duration::zero()) return;
  telemetry::log(telemetry::Level::warn, concat("backend ", pool_->name(), ": server ", server_->name,
                                                " is ejected for ", ejected_for / 1ms, " ms: ", fault.cause));
}

void Call::retry(const Failure& failure) {
  const bool has_no_way = is_unreachable(failure, *server_);
  // The addresses of a sole name may be ways to reach one server.
  const bool is_free =
      has_no_way ? history_.note_unreachable(server_->id, loop_.now() - stage_began_, limits_.connect_timeout)
                 : is_refusal(failure) && (order_.settings.servers.size() == 1 || refused_since_);
  if (!is_free && retries_left_ == 0) return give_up(failure.fault);
  // Only a request that reached a server can add to the load of an outage.
  if (failure.reached != Reached::no_connection) {
    if (!pool_->retry_budget().take(slot_request_.fair_key, loop_.now())) return give_up(failure.fault);
    spent_budget_ = true;
  }
  if (!is_free) --retries_left_;
  if (!has_no_way || !last_failure_) last_failure_ = failure;
  slot_request_.is_retry = true;
  slot_request_.avoid &= ~history_.take_postponed();
  avoid_server();
  if (failure.fault.kind == http::FaultKind::connect_timeout) postpone_family();
  release_slot();
  seek_slot();
}

// Where one family's packets are lost, a name's many addresses in it could use up every retry.
void Call::postpone_family() {
  RetryHistory::Servers same_family;
  bool has_other_family = false;
  for (const balance::ServerInfo& other : pool_->board().servers(loop_.now())) {
    if (other.source != server_->authority || slot_request_.avoid[other.id.index]) continue;
    const bool is_same = other.address.family() == server_->address.family();
    same_family[other.id.index] = is_same;
    has_other_family |= !is_same;
  }
  if (!has_other_family) return;
  history_.postpone(same_family);
  slot_request_.avoid |= same_family;
}

// The one that has just failed.
void Call::avoid_server() {
  slot_request_.avoid.set(server_->id.index);
  if (!history_.has_been_held()) return;
  for (const balance::ServerInfo& other : pool_->board().servers(loop_.now())) {
    if (may_be_one_server(*server_, other)) slot_request_.avoid.set(other.id.index);
  }
}

// Every server in service has been tried.
void Call::start_over() {
  release_slot();
  if (const RetryHistory::Servers postponed = history_.take_postponed(); postponed.any()) {
    slot_request_.avoid &= ~postponed;
    return seek_slot();
  }
  if (history_.has_been_held()) return give_up(last_failure_->fault);
  // Unreachable addresses were no choice, and stay avoided, unless there was nothing else.
  if ((slot_request_.avoid & ~history_.unreachable()).none()) {
    if (last_failure_->reached != Reached::no_connection) return give_up(last_failure_->fault);
    history_.forget_unreachable();
  }
  const bool had_one_choice =
      (slot_request_.avoid & ~history_.unreachable()).count() == 1 || order_.settings.servers.size() == 1;
  slot_request_.avoid = history_.unreachable();
  if (!had_one_choice) return give_up(last_failure_->fault);
  if (last_failure_->reached == Reached::no_connection) {
    refused_since_ = refused_since_.value_or(loop_.now());
    // A job has a better place to wait.
    pausing_ = is_refusal(*last_failure_) && order_.settings.retries > 0 &&
               order_.priority != config::Priority::background &&
               loop_.now() < *refused_since_ + limits_.connect_timeout;
    if (!pausing_) return give_up(last_failure_->fault);
  }
  seek_slot();
}

}  // namespace proxyd::backend
