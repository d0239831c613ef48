#include "services/fleet/message.h"

namespace proxyd::fleet {
namespace {

using limits::Charge;

constexpr uint8_t kVersion = 1;
constexpr size_t kHeadSize = 14;
constexpr size_t kChargeSize = 23;

// Numbers are little-endian.
template <class Number>
void put(std::string& bytes, Number number) {
  for (size_t index = 0; index < sizeof number; ++index)
    bytes += static_cast<char>(static_cast<uint64_t>(number) >> (8 * index));
}

template <class Number>
Number take(std::string_view& bytes) {
  uint64_t number = 0;
  for (size_t index = 0; index < sizeof(Number); ++index)
    number |= uint64_t{static_cast<uint8_t>(bytes[index])} << (8 * index);
  bytes.remove_prefix(sizeof(Number));
  return static_cast<Number>(number);
}

bool is_valid(const Charge& charge) {
  return charge.interval > Duration::zero() && charge.interval <= kForever && charge.tokens > 0 &&
         charge.table <= Charge::Table::rate_keys;
}

}  // namespace

std::optional<Message> Message::decode(std::string_view bytes) {
  if (bytes.size() < kHeadSize || bytes.size() > kHeadSize + kMostCharges * kChargeSize ||
      (bytes.size() - kHeadSize) % kChargeSize != 0 || take<uint8_t>(bytes) != kVersion)
    return std::nullopt;
  Message message{
      .kind = take<Kind>(bytes), .sender = take<uint64_t>(bytes), .age = Duration(take<uint32_t>(bytes))};
  if (message.kind > Kind::purge_added || message.age > kOldest) return std::nullopt;
  message.charges.reserve(bytes.size() / kChargeSize);
  while (!bytes.empty()) {
    message.charges.push_back({.key = take<uint64_t>(bytes),
                               .interval = Duration(take<int64_t>(bytes)),
                               .owner = take<uint32_t>(bytes),
                               .tokens = take<uint16_t>(bytes),
                               .table = take<Charge::Table>(bytes)});
    if (!is_valid(message.charges.back())) return std::nullopt;
  }
  return message;
}

std::string Message::encode() const {
  std::string bytes;
  bytes.reserve(kHeadSize + charges.size() * kChargeSize);
  put(bytes, kVersion);
  put(bytes, kind);
  put(bytes, sender);
  put(bytes, static_cast<uint32_t>(age.count()));
  for (const Charge& charge : charges) {
    put(bytes, charge.key);
    put(bytes, charge.interval.count());
    put(bytes, charge.owner);
    put(bytes, charge.tokens);
    put(bytes, charge.table);
  }
  return bytes;
}

}  // namespace proxyd::fleet
