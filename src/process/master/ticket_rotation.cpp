#include "process/master/ticket_rotation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace proxyd::master {
namespace {

using control::HandoverReader;
using control::HandoverWriter;

Json save_key_part(std::span<const uint8_t> part, HandoverWriter& handover) {
  return handover.keep_bytes(std::string(part.begin(), part.end()));
}

bool read_key_part(std::span<uint8_t> part, const Json& saved, const HandoverReader& handover) {
  const std::string bytes = handover.bytes(saved);
  if (bytes.size() != part.size()) return false;
  std::ranges::copy(bytes, part.begin());
  return true;
}

}  // namespace

Json TicketRotation::save(HandoverWriter& handover) const {
  Json keys = Json::array();
  for (const ipc::TicketKey& key : keys_.in_use()) {
    keys.push_back(Json::object({{"name", save_key_part(key.name, handover)},
                                 {"cipher_key", save_key_part(key.cipher_key, handover)},
                                 {"mac_key", save_key_part(key.mac_key, handover)}}));
  }
  return Json::object({{"keys", keys}, {"rotated_at_ns", keys_.rotated_at().time_since_epoch().count()}});
}

void TicketRotation::restore(const Json& saved, const HandoverReader& handover) {
  std::vector<ipc::TicketKey> keys;
  for (const Json& entry : json::items(saved, "keys")) {
    ipc::TicketKey key{};
    if (read_key_part(key.name, json::field(entry, "name"), handover) &&
        read_key_part(key.cipher_key, json::field(entry, "cipher_key"), handover) &&
        read_key_part(key.mac_key, json::field(entry, "mac_key"), handover))
      keys.push_back(key);
  }
  keys_.restore(keys, Instant(Duration(json::count(saved, "rotated_at_ns"))));
}

}  // namespace proxyd::master
