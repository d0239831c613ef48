#include "jobs/job.h"

#include <algorithm>

#include "os/random.h"

namespace proxyd::jobs {
namespace {

constexpr std::string_view kDigits = "0123456789abcdef";
constexpr std::array<std::string_view, 5> kStateNames{"queued", "running", "done", "dead", "cancelled"};

}  // namespace

Id Id::random() {
  std::array<uint8_t, kLength / 2> bits{};
  os::fill_random(bits);
  Id id;
  for (size_t i = 0; i < bits.size(); ++i) {
    id.digits_[2 * i] = kDigits[bits[i] >> 4U];
    id.digits_[2 * i + 1] = kDigits[bits[i] & 15U];
  }
  return id;
}

std::optional<Id> Id::parse(std::string_view text) {
  if (text.size() != kLength || text.find_first_not_of(kDigits) != std::string_view::npos) return {};
  Id id;
  std::ranges::copy(text, id.digits_.begin());
  return id;
}

std::string_view name_of(State state) { return kStateNames.at(static_cast<size_t>(state)); }

std::optional<State> state_named(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  if (found == kStateNames.end()) return {};
  return static_cast<State>(found - kStateNames.begin());
}

}  // namespace proxyd::jobs
