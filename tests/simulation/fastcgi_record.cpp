#include "simulation/fastcgi_record.h"

namespace proxyd::sim {
namespace {

constexpr size_t kHeaderSize = 8;

}  // namespace

std::optional<FastcgiRecord> FastcgiRecord::take_from(std::string& input) {
  if (input.size() < kHeaderSize) return std::nullopt;
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(input[at]); };
  const size_t size = 256U * byte(4) + byte(5);
  if (input.size() < kHeaderSize + size + byte(6)) return std::nullopt;
  FastcgiRecord record{byte(0), Type{byte(1)}, 256U * byte(2) + byte(3), input.substr(kHeaderSize, size),
                       byte(6)};
  input.erase(0, kHeaderSize + size + record.padding);
  return record;
}

std::string FastcgiRecord::to_bytes() const {
  std::string bytes;
  for (const size_t byte : {size_t{version}, static_cast<size_t>(type), request_id / 256, request_id % 256,
                            content.size() / 256, content.size() % 256, padding, size_t{0}})
    bytes += static_cast<char>(byte);
  // Padding may hold anything, and zeros would be the easiest to get right by accident.
  return bytes.append(content).append(padding, 'p');
}

}  // namespace proxyd::sim
