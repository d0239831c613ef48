#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "services/limits/shared_bucket.h"

namespace proxyd::fleet {

// What daemons publish to each other. Daemons of different releases share a channel, so any change to the
// bytes needs a new version, which older daemons ignore.
struct Message {
  enum class Kind : uint8_t { charges, purge_added };

  static constexpr size_t kMostCharges = 1024;
  // Older charges are dropped wherever they are, since they would come due all at once.
  static constexpr Duration kOldest = std::chrono::seconds(1);

  // Returns nothing for bytes that encode() cannot have made.
  static std::optional<Message> decode(std::string_view bytes);
  std::string encode() const;
  bool operator==(const Message&) const = default;

  Kind kind = Kind::charges;
  uint64_t sender = 0;  // a daemon's ID
  Duration age{};       // of the oldest charge, at most kOldest
  std::vector<limits::Charge> charges;
};

}  // namespace proxyd::fleet
