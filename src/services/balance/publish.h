#pragma once

#include <atomic>

namespace proxyd::balance {

// The store that makes a change count. A worker may be killed at any instruction, so the compiler must move
// no other store across it.
template <class Field, class Value>
void publish(Field& field, Value value) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  field = value;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace proxyd::balance
