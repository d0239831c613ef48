#include "process/master/relaunch.h"

#include <algorithm>
#include <functional>

#include "core/base/text.h"

namespace proxyd::master {
namespace {

using control::Json;

constexpr const char* kHandoverVariable = "PROXYD_HANDOVER";
constexpr const char* kFailureVariable = "PROXYD_UPGRADE_FAILURE";
constexpr size_t kLongestFailure = 16 * kKiB;
constexpr Duration kPollInterval = std::chrono::milliseconds(5);
constexpr Duration kPatienceWithClients = std::chrono::seconds(1);
constexpr Duration kPatienceWithWorkers = std::chrono::seconds(10);

template <class Program>
Error execute_with(const Program& program, os::Invocation invocation, const os::Fd& state,
                   std::vector<int> kept) {
  invocation.settings.push_back(concat(kHandoverVariable, '=', state.get()));
  kept.push_back(state.get());
  return os::execute(program, std::move(invocation), kept);
}

Error stranded(const Error& reason, const Error& cause) {
  return {concat(reason.message, "; going back to the old binary failed too: ", cause.message)};
}

Error retreat(const WayBack& way, std::vector<std::string> arguments, const Error& reason,
              const os::Fd& state, std::vector<int> kept) {
  if (!way.program) return stranded(reason, {"it was not kept open"});
  os::Invocation invocation{std::move(arguments),
                            {concat(kFailureVariable, '=', reason.message.substr(0, kLongestFailure))},
                            way.environment};
  return stranded(reason, execute_with(*way.program, std::move(invocation), state, std::move(kept)));
}

}  // namespace

Result<std::optional<Legacy>> Legacy::find() {
  const auto number = os::take_variable(kHandoverVariable);
  const auto reason = os::take_variable(kFailureVariable);
  if (!number) return std::optional<Legacy>();
  const auto parsed = parse_decimal(*number);
  os::Fd file(parsed ? static_cast<int>(*parsed) : -1);
  auto handover = control::HandoverReader::read(file);
  if (!handover) return Error{concat(kHandoverVariable, ": ", handover.error().message)};
  handover->adopt_descriptors();
  return std::optional(
      Legacy{std::move(file), std::move(*handover), reason ? std::optional(Error{*reason}) : std::nullopt});
}

Origin Legacy::origin(std::vector<std::string> arguments) const {
  return {handover.bytes(state()["path"]), handover.bytes(state()["process_name"]), std::move(arguments)};
}

WayBack Legacy::way_back() const {
  return {handover.share(state()["way_back"]), handover.bytes(state()["way_back_environment"])};
}

Error Legacy::give_back(std::vector<std::string> arguments, const Error& reason) const {
  return failure ? reason : retreat(way_back(), std::move(arguments), reason, file, handover.descriptors());
}

Result<os::Fd> Relaunch::snapshot() const {
  control::HandoverWriter handover;
  return save(handover, self_, parts_.children.save(handover));
}

// A control client that has stalled is left behind, but a worker cannot be.
Result<bool> Relaunch::await_rest(Duration waited) {
  const std::vector<WorkerPtr> workers = parts_.children.all();
  if (std::all_of(workers.begin(), workers.end(), std::mem_fn(&WorkerProcess::is_at_rest))) {
    if (server_.is_at_rest() || waited > kPatienceWithClients) return true;
  } else if (waited > kPatienceWithWorkers) {
    return Error{"a worker is not reading its orders"};
  }
  poll_.start(kPollInterval);
  return false;
}

Error Relaunch::go_forward() const {
  if (!*self_.program) return {"the running binary could not be kept open to go back to"};
  control::HandoverWriter handover;
  const auto state = save(handover, self_, parts_.children.save(handover));
  if (!state) return state.error();
  return execute_with(origin_.path, {origin_.arguments}, *state, handover.descriptors());
}

Error Relaunch::go_back(const WayBack& way, const Error& reason) const {
  control::HandoverWriter handover;
  const auto state = save(handover, {}, parts_.children.save_for_rollback(handover));
  if (!state) return stranded(reason, state.error());
  return retreat(way, origin_.arguments, reason, *state, handover.descriptors());
}

Result<os::Fd> Relaunch::save(control::HandoverWriter& handover, const WayBack& way_back,
                              Json children) const {
  return handover.finish(Json::object({{"path", handover.keep_bytes(origin_.path)},
                                       {"process_name", handover.keep_bytes(origin_.process_name)},
                                       {"way_back", handover.keep(way_back.program)},
                                       {"way_back_environment", handover.keep_bytes(way_back.environment)},
                                       {"control", server_.save(handover)},
                                       {"children", std::move(children)},
                                       {"ticket_keys", tickets_.save(handover)},
                                       {"supervisor", parts_.supervisor.save(handover)},
                                       {"runner_keeper", parts_.runner_keeper.save()},
                                       {"agenda", agenda_.save()}}));
}

}  // namespace proxyd::master
