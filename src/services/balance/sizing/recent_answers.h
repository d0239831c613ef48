#pragma once

#include <bit>
#include <cstdint>

namespace proxyd::balance {

// Which of a server's last eight answers were late. All zeros means none.
class RecentAnswers {
 public:
  void note(bool is_late) { bits_ = static_cast<uint8_t>(bits_ * 2U + (is_late ? 1U : 0U)); }
  void note_all_late() { bits_ = UINT8_MAX; }
  int late() const { return std::popcount(bits_); }

 private:
  uint8_t bits_;
};

}  // namespace proxyd::balance
