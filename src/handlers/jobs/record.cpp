#include "handlers/jobs/record.h"

namespace proxyd::jobs {

void append_uint32(std::string& bytes, uint32_t number) {
  for (unsigned shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(number >> shift);
}

uint64_t read_little_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = bytes.size(); i > 0; --i) number = number << 8U | static_cast<uint8_t>(bytes[i - 1]);
  return number;
}

RecordWriter& RecordWriter::text(std::string_view item) {
  append_uint32(bytes_, static_cast<uint32_t>(item.size()));
  bytes_ += item;
  return *this;
}

RecordWriter& RecordWriter::number(uint64_t item) {
  append_uint32(bytes_, sizeof item);
  append_uint32(bytes_, static_cast<uint32_t>(item));
  append_uint32(bytes_, static_cast<uint32_t>(item >> 32U));
  return *this;
}

std::string_view RecordReader::text() {
  constexpr size_t kPrefix = sizeof(uint32_t);
  if (rest_.empty()) return {};
  const uint64_t size = read_little_endian(rest_.substr(0, kPrefix));
  if (rest_.size() < kPrefix + size) {
    is_valid_ = false;
    return rest_ = {};
  }
  const std::string_view item = rest_.substr(kPrefix, size);
  rest_.remove_prefix(kPrefix + size);
  return item;
}

uint64_t RecordReader::number() {
  if (rest_.empty()) return 0;
  const std::string_view item = text();
  expect(item.size() == sizeof(uint64_t));
  return read_little_endian(item.substr(0, sizeof(uint64_t)));
}

}  // namespace proxyd::jobs
