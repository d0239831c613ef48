// The command line of a child.
#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "services/control/worker_protocol.h"

namespace proxyd::control {
namespace {

// Indexed by Role.
constexpr auto kTitles =
    std::to_array<std::string_view>({"proxyd: worker", "proxyd: job runner", "proxyd: certificate manager"});

}  // namespace

std::vector<std::string> WorkerLaunch::to_arguments() const {
  return {std::string(kTitles.at(static_cast<size_t>(role))), std::string(name_of(io)), user,
          concat(static_cast<uint32_t>(worker_id)), concat(workers)};
}

std::optional<WorkerLaunch> WorkerLaunch::from_arguments(std::span<char* const> arguments) {
  if (arguments.size() != 5) return std::nullopt;
  const auto* title = std::ranges::find(kTitles, std::string_view(arguments[0]));
  if (title == kTitles.end()) return std::nullopt;
  return WorkerLaunch{io_named(arguments[1]), arguments[2],
                      static_cast<ipc::WorkerId>(parse_decimal(arguments[3]).value_or(0)),
                      static_cast<uint32_t>(parse_decimal(arguments[4]).value_or(0)),
                      static_cast<Role>(title - kTitles.begin())};
}

}  // namespace proxyd::control
