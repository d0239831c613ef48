#include "handlers/jobs/job.h"

#include <algorithm>

#include "core/base/encoding.h"
#include "core/os/random.h"

namespace proxyd::jobs {
namespace {

constexpr std::array<std::string_view, 5> kStateNames{"queued", "running", "done", "dead", "cancelled"};

}  // namespace

Id Id::random() {
  std::array<uint8_t, kLength / 2> bits{};
  os::fill_random(bits);
  Id id;
  write_hex(bits, id.digits_.data());
  return id;
}

std::optional<Id> Id::parse(std::string_view text) {
  if (text.size() != kLength || text.find_first_not_of(kLowerHexDigits) != std::string_view::npos) return {};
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
