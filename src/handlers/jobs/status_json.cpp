#include "handlers/jobs/status_json.h"

#include <ctime>
#include <nlohmann/json.hpp>

namespace proxyd::jobs {
namespace {

Json describe(config::Priority priority) {
  if (priority == config::Priority::high) return "high";
  return priority == config::Priority::low ? "low" : "normal";
}

Json describe(AnswerState state) {
  switch (state) {
    case AnswerState::none: return {};
    case AnswerState::kept: return "kept";
    case AnswerState::too_large: return "too_large";
    case AnswerState::no_room: return "no_room";
  }
  return {};
}

}  // namespace

std::string format_time(WallTime time) {
  const std::time_t seconds = time.time_since_epoch() / std::chrono::seconds(1);
  std::tm parts{};
  std::array<char, 32> text{};
  if (::gmtime_r(&seconds, &parts) == nullptr) return {};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

Json to_json(const Status& status) {
  return Json::object({{"id", status.id.text()},
                       {"state", name_of(status.state)},
                       {"attempts", status.attempts},
                       {"priority", describe(status.priority)},
                       {"received", format_time(status.received)},
                       {"changed", format_time(status.changed)},
                       {"due", status.state == State::queued ? Json(format_time(status.due)) : Json()},
                       {"answer_status", status.answer_status != 0 ? Json(status.answer_status) : Json()},
                       {"answer", describe(status.answer_state)},
                       {"error", status.error.empty() ? Json() : Json(status.error)}});
}

}  // namespace proxyd::jobs
