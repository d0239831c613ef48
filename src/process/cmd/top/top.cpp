#include "process/cmd/top/top.h"

#include <algorithm>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "process/cmd/top/terminal.h"
#include "services/control/client.h"

namespace proxyd::cmd::top {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Report = Result<Json>;

constexpr Duration kFirstInterval = 250ms;
constexpr Duration kInterval = 1s;
constexpr Duration kLateAfter = 2s;
constexpr Duration kPollInterval = 20ms;
constexpr Duration kLongestKeyWait = 250ms;

// Runs the request on a detached thread, so that the keys work even if the daemon is stuck.
std::future<Report> ask(const std::string& socket_path, const control::Request& request) {
  std::packaged_task<Report()> task([=] { return control::run_command(socket_path, request); });
  std::future<Report> answer = task.get_future();
  std::thread(std::move(task)).detach();
  return answer;
}

// Polls the daemon and redraws the screen until the user quits.
class TopSession {
 public:
  TopSession(const Terminal& terminal, std::string socket_path, control::Request request)
      : terminal_(terminal), socket_path_(std::move(socket_path)), request_(std::move(request)) {}

  Result<> run() {
    for (Terminal::Event event = Terminal::Event::redraw; event != Terminal::Event::quit;) {
      const bool has_update = advance();
      if (has_update && !answer_.valid() && history_.latest().is_null()) return Error{stale_reason_};
      if (has_update || event == Terminal::Event::redraw)
        terminal_.draw(lay_out(history_, stale_reason_, terminal_.canvas()));
      event = terminal_.wait(
          answer_.valid() ? kPollInterval : std::clamp(due_ - Clock::now(), kPollInterval, kLongestKeyWait));
    }
    return {};
  }

 private:
  // True if there is something new to show.
  bool advance() {
    const Instant now = Clock::now();
    if (!answer_.valid()) {
      if (now < due_) return false;
      answer_ = ask(socket_path_, request_);
      due_ = now + (history_.latest().is_null() ? kFirstInterval : kInterval);
    }
    if (answer_.wait_for(kPollInterval) == std::future_status::ready) {
      take(answer_.get());
      return true;
    }
    if (!stale_reason_.empty() || now < due_ + kLateAfter) return false;
    stale_reason_ = "waiting for the daemon to answer";
    return true;
  }

  void take(Report answer) {
    stale_reason_ = answer ? "" : answer.error().message;
    answer ? history_.add(std::move(*answer)) : history_.mark_gap();
  }

  const Terminal& terminal_;
  std::string socket_path_;
  control::Request request_;
  std::future<Report> answer_;
  Instant due_;  // when the next request is due
  History history_;
  std::string stale_reason_;
};

}  // namespace

Result<> run(const std::string& socket_path, const control::Request& request) {
  const auto terminal = Terminal::open();
  if (!terminal) return terminal.error();
  return TopSession(**terminal, socket_path, request).run();
}

}  // namespace proxyd::cmd::top
