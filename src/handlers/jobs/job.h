#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/route.h"
#include "core/base/units.h"

namespace proxyd::jobs {

// 128 random bits, in lower-case hexadecimal. It is the only credential for its job.
class Id {
 public:
  static constexpr size_t kLength = 32;

  Id() { digits_.fill('0'); }
  static Id random();
  static std::optional<Id> parse(std::string_view text);

  std::string_view text() const { return {digits_.data(), digits_.size()}; }
  auto operator<=>(const Id&) const = default;

 private:
  std::array<char, kLength> digits_{};
};

// Stores and messages hold the numbers of these two, so they never change.
enum class State : uint8_t { queued = 0, running = 1, done = 2, dead = 3, cancelled = 4 };
enum class AnswerState : uint8_t { none = 0, kept = 1, too_large = 2, no_room = 3 };

std::string_view name_of(State state);
std::optional<State> state_named(std::string_view name);
constexpr bool is_finished(State state) { return state != State::queued && state != State::running; }

// What may be shown of a job. Stores keep times to the millisecond.
struct Status {
  Id id;
  State state = State::queued;
  config::Priority priority = config::Priority::normal;
  uint32_t attempts = 0;  // with the one that is running
  WallTime received;
  WallTime changed;            // when it entered this state
  WallTime due;                // if it is queued, not delivered before this
  uint16_t answer_status = 0;  // of the last attempt; 0 if that got no answer
  AnswerState answer_state = AnswerState::none;
  std::string error;    // why the last attempt failed, in proxyd's own words
  std::string summary;  // method and path, for operators only
};

// A request or a response. To a store, both parts are just bytes; content.h reads and writes the head.
struct Content {
  std::string head;
  std::string body;

  uint64_t size() const { return head.size() + body.size(); }
};

// Names one lease of one job, so that a consumer whose lease has passed to another changes nothing.
enum class LeaseId : uint64_t {};

struct Job {
  Status status;
  Content content;  // the request after Lease, the answer after Get::with_answer, else empty
};

}  // namespace proxyd::jobs
