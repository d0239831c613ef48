// What a Call does when an attempt fails.
#include <algorithm>

#include "backend/call.h"
#include "backend/faults.h"
#include "telemetry/log.h"

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBacklogPause = 5ms;
constexpr Duration kDescriptorPause = 20ms;

// A Unix server that is restarting may have removed its socket.
bool is_refusal(const Failure& failure) {
  const int code = failure.fault.system_code;
  return failure.reached == Reached::no_connection &&
         (code == ECONNREFUSED || code == ENOENT || code == EADDRNOTAVAIL);
}

// The others are proxyd's own shortages, a stream that was merely quiet, or a client that left.
bool is_servers_doing(const http::Fault& fault) {
  return fault.status != 503 && fault.cause != faults::kStreamTimeout.cause && !fault.is_clients();
}

// An attempt that got no thread is not repeated, though it never began.
bool may_have_been_seen(const Failure& failure) {
  return failure.reached >= Reached::no_answer && failure.fault.error != faults::kPoolFull.error;
}

}  // namespace

void Call::on_failed(const Failure& failure) {
  if (response_ended_) return on_upload_failed(failure.fault);
  attempt_.reset();
  const bool was_stale = failure.reused_connection &&
                         (failure.reached == Reached::nothing_sent || failure.reached == Reached::no_answer);
  if (stream_ != nullptr && wait_out(failure)) return;
  // The job itself may be the cause, and its queue counts and spaces its attempts.
  const bool is_left_to_queue =
      order_.priority == config::Priority::background && !was_stale && may_have_been_seen(failure);
  if (!was_stale && !is_left_to_queue && is_servers_doing(failure.fault)) blame_server(failure.fault);
  if (std::exchange(spent_budget_, false)) pool_->retry_budget().note_failed();
  if (stream_ == nullptr) return finish();
  if (may_have_been_seen(failure)) order_.trace.reached_server = true;
  if (is_left_to_queue || !is_safe_to_repeat(failure.reached)) return give_up(failure.fault);
  // A pooled connection that had gone stale says nothing about its server, so that costs no retry.
  was_stale ? attempt(nullptr) : retry(failure);
}

// Two failures to connect only mean "not now". True if this has dealt with it.
bool Call::wait_out(const Failure& failure) {
  if (failure.fault.system_code == EMFILE) {
    if (loop_.now() >= stage_began_ + limits_.connect_timeout) return false;
    loop_.arm(wait_, means_.free_descriptors() ? Duration() : kDescriptorPause);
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

bool Call::is_safe_to_repeat(Reached reached) {
  if (reached == Reached::too_far || (reached == Reached::no_answer && !order_.request.is_idempotent()))
    return false;
  return stream_->rewind_body();
}

void Call::blame_server(const http::Fault& fault) {
  // Its address may have passed from one name in `servers` to another.
  if (fault.error == faults::kCertificateError) pool_->forget(server_->id);
  const Duration ejected_for = pool_->board().report_failure(server_->id, loop_.now());
  if (ejected_for == Duration::zero()) return;
  telemetry::log(telemetry::Level::warn, concat("backend ", pool_->name(), ": server ", server_->name,
                                                " is ejected for ", ejected_for / 1ms, " ms: ", fault.cause));
}

void Call::retry(const Failure& failure) {
  // The addresses of a sole name, such as localhost, are ways to reach one server.
  const bool is_free = is_refusal(failure) && (order_.settings.servers.size() == 1 || refused_since_);
  if (!is_free && retries_left_ == 0) return give_up(failure.fault);
  // Only a request that reached a server can add to the load of an outage.
  if (failure.reached != Reached::no_connection) {
    if (!pool_->retry_budget().take(loop_.now())) return give_up(failure.fault);
    spent_budget_ = true;
  }
  if (!is_free) --retries_left_;
  last_failure_ = failure;
  wish_.is_retry = true;
  wish_.avoid.set(server_->id.index);
  release_slot();
  seek_slot();
}

// Every server in service has been tried.
void Call::start_over() {
  const bool had_one_choice = wish_.avoid.count() == 1 || order_.settings.servers.size() == 1;
  wish_.avoid.reset();
  release_slot();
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
