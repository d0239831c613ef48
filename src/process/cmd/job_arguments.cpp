#include "process/cmd/job_arguments.h"

#include <algorithm>

#include "config/wording.h"
#include "core/base/text.h"
#include "handlers/jobs/job.h"

namespace proxyd::cmd {
namespace {

bool looks_like_id(std::string_view word) {
  return word.size() == jobs::Id::kLength &&
         std::ranges::all_of(word, [](char c) { return hex_value(c) >= 0; });
}

bool is_for_one_job(const JobArguments& words) {
  if (words.action == "purge") return looks_like_id(words.operand);
  return words.action != "list" && !words.all;
}

Result<> check_state(const JobArguments& words) {
  std::vector<std::string_view> states{"queued", "running", "done", "dead", "cancelled"};
  if (words.action == "purge") std::erase(states, "running");
  if (words.state.empty() || std::ranges::find(states, words.state) != states.end()) return {};
  return Error{concat("--state: jobs ", words.action, " takes ", config::alternatives(states), ", not ",
                      config::quote(words.state))};
}

}  // namespace

Result<control::JobCommand> interpret(const JobArguments& words) {
  if (words.action.empty()) return Error{"jobs needs one of list, show, retry, cancel or purge"};
  if (const auto checked = check_state(words); !checked) return checked.error();
  control::JobCommand command{.action = words.action, .queue = words.queue, .state = words.state};
  if (!words.limit.empty()) command.limit = parse_decimal(words.limit).value_or(0);
  if (command.limit == 0) return Error{"--limit: give a whole number above 0"};

  if (is_for_one_job(words)) {
    if (words.operand.empty())
      return Error{
          concat("jobs ", words.action, " needs an ID", words.action == "retry" ? ", or --all" : "")};
    if (!words.state.empty()) return Error{"give an ID or a state, not both"};
    command.id = looks_like_id(words.operand) ? lowercase(words.operand) : words.operand;
  } else if (!words.operand.empty()) {
    if (words.all && looks_like_id(words.operand)) return Error{"give an ID or --all, not both"};
    if (!words.queue.empty()) return Error{"give one queue, or an ID with --queue"};
    command.queue = words.operand;
  }
  return command;
}

}  // namespace proxyd::cmd
