#include "simulation/call_checks.h"

#include <algorithm>

namespace proxyd::sim {
namespace {

// With no fault, this allows for whatever is queued on a connection, and is far below every timeout.
constexpr Duration kPromptness = 5s;
// Timers and grpc-timeout may be rounded to milliseconds.
constexpr Duration kRounding = 1ms;
// A server that cancels a call this close to its deadline is taken to have timed it out.
constexpr Duration kNearDeadline = 10ms;
// RESOURCE_EXHAUSTED, INTERNAL and UNAVAILABLE.
constexpr std::array<size_t, 3> kStatusesOfFaults{8, 13, 14};

Duration parse_timeout(const World& world, std::string_view text) {
  constexpr std::string_view kUnitNames = "HMSmun";
  constexpr std::array<Duration, kUnitNames.size()> kUnits{1h, 1min, 1s, 1ms, 1us, 1ns};
  constexpr size_t kMostDigits = 8;
  world.require(
      text.size() >= 2 && text.size() <= kMostDigits + 1 && kUnitNames.find(text.back()) != kNowhere,
      "a malformed grpc-timeout: ", text);
  return kUnits[kUnitNames.find(text.back())] * to_number(text.substr(0, text.size() - 1));
}

bool has_cause(const World& world, const Request& request, size_t status) {
  const Call& call = *request.call;
  if (status == kCallCancelled) return call.was_cancelled_by_server;
  if (status == kCallUnimplemented) return request.source == Source::error;
  if (status != kCallDeadlineExceeded) return std::ranges::count(kStatusesOfFaults, status) > 0;
  if (!call.timeout) return false;
  const Duration late_by = world.now() - request.opened_at - *call.timeout;
  const Duration earliest = call.was_cancelled_by_server ? -kNearDeadline : -kRounding;
  return late_by >= earliest && (late_by <= kPromptness || !world.is_fault_free());
}

}  // namespace

void check_call_head(World& world, const Request& request, const Message& head) {
  world.require(head.field("te") == "trailers" && head.field("content-type") == request.content_type, "call ",
                request.id, " lost its TE or its type");
  const std::optional<Duration> timeout = request.call->timeout;
  const std::string_view text = head.field("grpc-timeout");
  world.require(timeout.has_value() != text.empty(), "call ", request.id, " gained or lost a grpc-timeout");
  if (!timeout) return;
  const Duration used = *timeout - parse_timeout(world, text);
  world.require(used >= Duration() && used <= world.now() - request.opened_at + kRounding, "call ",
                request.id, " arrived with grpc-timeout ", text);
  if (used > Duration()) world.count_event("server is told the time that is left");
}

std::optional<size_t> check_call_status(World& world, const Request& request, const Message& response,
                                        size_t http_status) {
  const std::string_view last_fields = response.ends_with_head ? response.fields : response.trailers;
  const std::string_view text = find_field(last_fields, "grpc-status");
  world.require(
      http_status == 200 && response.field("content-type").starts_with("application/grpc") && !text.empty(),
      "call ", request.id, " got ", http_status, " with grpc-status '", text, "'");
  const size_t status = to_number(text);
  if (const std::string_view id = find_field(last_fields, "x-end"); !id.empty()) {
    world.require(id == concat(request.id) && status == request.call->status, "call ", request.id,
                  " got the wrong trailers");
    world.require(response.ends_with_head != request.call->has_head, "call ", request.id,
                  " had its head and its trailers joined or parted");
    return std::nullopt;
  }
  world.require(!find_field(last_fields, "grpc-message").empty(), "call ", request.id,
                " got no grpc-message");
  world.require(has_cause(world, request, status), "call ", request.id, " got grpc-status ", status,
                " without cause, or late");
  return status;
}

std::optional<size_t> expected_own_status(const Request& request) {
  if (request.source == Source::error) return kCallUnimplemented;
  if (request.call->end == Call::End::server_cancels) return kCallCancelled;
  if (request.call->end == Call::End::deadline) return kCallDeadlineExceeded;
  return std::nullopt;
}

void check_cancellation_was_prompt(World& world, const Request& request) {
  const std::optional<Instant> cancelled_at = request.call->cancelled_at;
  if (!cancelled_at) return;
  world.count_event("cancellation reaches the server");
  world.require(!world.is_fault_free() || world.now() <= *cancelled_at + kPromptness,
                "the server was told late that call ", request.id, " was cancelled");
}

}  // namespace proxyd::sim
