#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/route.h"
#include "core/base/units.h"

namespace proxyd::jobs {

// A job's ID: 128 random bits in lower-case hexadecimal. The ID is the only credential for its job.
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

// Stores and RPC messages hold the numeric values of both enums, so the values must never change. AnswerState
// says whether the backend's response to the job (its "answer") was stored, or why it was not.
enum class State : uint8_t { queued = 0, running = 1, done = 2, dead = 3, cancelled = 4 };
enum class AnswerState : uint8_t { none = 0, kept = 1, too_large = 2, no_room = 3 };

std::string_view name_of(State state);
std::optional<State> state_named(std::string_view name);
constexpr bool is_finished(State state) { return state != State::queued && state != State::running; }

// The part of a job that status replies show. Stores keep times to the millisecond.
struct Status {
  Id id;
  State state = State::queued;
  config::Priority priority = config::Priority::normal;
  uint32_t attempts = 0;  // including an attempt in progress
  WallTime received;
  WallTime changed;            // when it entered this state
  WallTime due;                // a queued job is not delivered before this time
  uint16_t answer_status = 0;  // the last attempt's HTTP status, or 0 if it got no answer
  AnswerState answer_state = AnswerState::none;
  std::string error;    // why the last attempt failed, in proxyd's own words
  std::string summary;  // method and path, for operators only
};

// A request or a response. Stores treat both parts as opaque bytes; content.h encodes and decodes the head.
struct Content {
  std::string head;
  std::string body;

  uint64_t size() const { return head.size() + body.size(); }
};

// Identifies one lease of a job, so that a consumer that has lost the job to another cannot change it.
enum class LeaseId : uint64_t {};

// A job as a store returns it.
struct Job {
  Status status;
  Content content;  // the request for op::Lease, the answer for op::Get::with_answer, otherwise empty
};

}  // namespace proxyd::jobs
