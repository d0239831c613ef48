#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// A record is a run of items, each a 32-bit length and that many bytes. A number is an item of 8 bytes. Both
// are little-endian.
namespace proxyd::jobs {

void append_uint32(std::string& bytes, uint32_t number);
// Of up to 8 bytes.
uint64_t read_little_endian(std::string_view bytes);

class RecordWriter {
 public:
  RecordWriter& text(std::string_view item);
  RecordWriter& number(uint64_t item);
  std::string finish() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Past the end, items are empty or zero. So another release may add some at the end.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view text();
  uint64_t number();
  // A value past `last` is damage.
  template <class Enum>
  Enum choice(Enum last) {
    const uint64_t value = number();
    expect(value <= static_cast<uint64_t>(last));
    return is_sound_ ? static_cast<Enum>(value) : Enum{};
  }
  void expect(bool holds) { is_sound_ = is_sound_ && holds; }

  bool is_at_end() const { return rest_.empty(); }
  bool is_sound() const { return is_sound_; }

 private:
  std::string_view rest_;
  bool is_sound_ = true;
};

}  // namespace proxyd::jobs
