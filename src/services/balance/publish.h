#pragma once

#include <atomic>

namespace proxyd::balance {

// Makes the store that commits a change. A worker may be killed at any instruction, so the compiler must not
// move other stores across this one.
template <class Field, class Value>
void publish(Field& field, Value value) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  field = value;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace proxyd::balance
