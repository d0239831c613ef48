#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// A record is a sequence of items. Each item is a 32-bit length and that many bytes, and a number is an item
// of 8 bytes. Lengths and numbers are little-endian.
namespace proxyd::jobs {

void append_uint32(std::string& bytes, uint32_t number);
// Decodes a number of up to 8 bytes.
uint64_t read_little_endian(std::string_view bytes);

// Builds a record.
class RecordWriter {
 public:
  RecordWriter& text(std::string_view item);
  RecordWriter& number(uint64_t item);
  std::string finish() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Reads a record. Items past the end read as empty or zero, so a later release can append items.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view text();
  uint64_t number();
  // A value above `last` makes the record invalid.
  template <class Enum>
  Enum enum_value(Enum last) {
    const uint64_t value = number();
    expect(value <= static_cast<uint64_t>(last));
    return is_valid_ ? static_cast<Enum>(value) : Enum{};
  }
  void expect(bool holds) { is_valid_ = is_valid_ && holds; }

  bool is_at_end() const { return rest_.empty(); }
  bool is_valid() const { return is_valid_; }

 private:
  std::string_view rest_;
  bool is_valid_ = true;
};

}  // namespace proxyd::jobs
