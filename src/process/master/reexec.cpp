#include "process/master/reexec.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace proxyd::master {
namespace {

constexpr const char* kHandoverVariable = "PROXYD_HANDOVER";
constexpr const char* kFailureVariable = "PROXYD_UPGRADE_FAILURE";
constexpr size_t kLongestFailure = 16 * kKiB;
constexpr Duration kPollInterval = std::chrono::milliseconds(5);
constexpr Duration kClientQuiesceTimeout = std::chrono::seconds(1);
constexpr Duration kWorkerQuiesceTimeout = std::chrono::seconds(10);

template <class Program>
Error execute_with(const Program& program, os::Invocation invocation, const os::Fd& state,
                   std::vector<int> kept) {
  invocation.settings.push_back(concat(kHandoverVariable, '=', state.get()));
  kept.push_back(state.get());
  return os::execute(program, std::move(invocation), kept);
}

Error rollback_failed(const Error& reason, const Error& cause) {
  return {concat(reason.message, "; going back to the old binary failed too: ", cause.message)};
}

Error exec_rollback(const Rollback& rollback, std::vector<std::string> arguments, const Error& reason,
                    const os::Fd& state, std::vector<int> kept) {
  if (!rollback.program) return rollback_failed(reason, {"it was not kept open"});
  os::Invocation invocation{std::move(arguments),
                            {concat(kFailureVariable, '=', reason.message.substr(0, kLongestFailure))},
                            rollback.environment};
  return rollback_failed(reason,
                         execute_with(*rollback.program, std::move(invocation), state, std::move(kept)));
}

}  // namespace

Result<std::optional<HandoverState>> HandoverState::find() {
  const auto number = os::take_variable(kHandoverVariable);
  const auto reason = os::take_variable(kFailureVariable);
  if (!number) return std::optional<HandoverState>();
  const auto parsed = parse_decimal(*number);
  os::Fd file(parsed ? static_cast<int>(*parsed) : -1);
  auto handover = control::HandoverReader::read(file);
  if (!handover) return Error{concat(kHandoverVariable, ": ", handover.error().message)};
  handover->adopt_descriptors();
  return std::optional(HandoverState{std::move(file), std::move(*handover),
                                     reason ? std::optional(Error{*reason}) : std::nullopt});
}

StartCommand HandoverState::start_command(std::vector<std::string> arguments) const {
  return {handover.bytes(json::field(state(), "path")), handover.bytes(json::field(state(), "process_name")),
          std::move(arguments)};
}

Rollback HandoverState::rollback() const {
  return {handover.share(json::field(state(), "way_back")),
          handover.bytes(json::field(state(), "way_back_environment"))};
}

Error HandoverState::roll_back(std::vector<std::string> arguments, const Error& reason) const {
  return failure ? reason
                 : exec_rollback(rollback(), std::move(arguments), reason, file, handover.descriptors());
}

Result<os::Fd> Reexec::snapshot() const {
  control::HandoverWriter handover;
  return save(handover, self_, context_.children.save(handover));
}

// A stalled control client is dropped after a timeout, but a stalled worker makes the exec fail.
Result<bool> Reexec::await_quiescence(Duration waited) {
  const std::vector<WorkerPtr> workers = context_.children.all();
  if (std::all_of(workers.begin(), workers.end(), std::mem_fn(&WorkerProcess::is_between_messages))) {
    if (server_.is_between_messages() || waited > kClientQuiesceTimeout) return true;
  } else if (waited > kWorkerQuiesceTimeout) {
    return Error{"a worker is not reading its orders"};
  }
  poll_.start(kPollInterval);
  return false;
}

Error Reexec::exec_new_build() const {
  if (!*self_.program) return {"the running binary could not be kept open to go back to"};
  control::HandoverWriter handover;
  const auto state = save(handover, self_, context_.children.save(handover));
  if (!state) return state.error();
  return execute_with(start_command_.path, {start_command_.arguments}, *state, handover.descriptors());
}

Error Reexec::exec_old_build(const Rollback& rollback, const Error& reason) const {
  control::HandoverWriter handover;
  const auto state = save(handover, {}, context_.children.save_for_rollback(handover));
  if (!state) return rollback_failed(reason, state.error());
  return exec_rollback(rollback, start_command_.arguments, reason, *state, handover.descriptors());
}

Result<os::Fd> Reexec::save(control::HandoverWriter& handover, const Rollback& rollback,
                            Json children) const {
  return handover.finish(Json::object({{"path", handover.keep_bytes(start_command_.path)},
                                       {"process_name", handover.keep_bytes(start_command_.process_name)},
                                       {"way_back", handover.keep(rollback.program)},
                                       {"way_back_environment", handover.keep_bytes(rollback.environment)},
                                       {"control", server_.save(handover)},
                                       {"children", std::move(children)},
                                       {"ticket_keys", tickets_.save(handover)},
                                       {"supervisor", context_.supervisor.save(handover)},
                                       {"runner_keeper", context_.runner_supervisor.save()},
                                       {"certificates", context_.certificates.save(handover)},
                                       {"agenda", changes_.save()}}));
}

}  // namespace proxyd::master
