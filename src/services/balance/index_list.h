#pragma once

#include <cstdint>

namespace proxyd::balance {

// An item's links in one IndexList. Index 0 means no item.
struct IndexLinks {
  uint32_t previous;
  uint32_t next;
};

// A doubly linked list of a table's items. It links by index, because each process maps shared memory at an
// address of its own. `links` names the member of an item that this list uses.
struct IndexList {
  bool empty() const { return first == 0; }

  template <class Table, class Item>
  void append(Table& table, IndexLinks Item::*links, uint32_t index) {
    table[index].*links = {last, 0};
    (empty() ? first : (table[last].*links).next) = index;
    last = index;
  }

  template <class Table, class Item>
  void unlink(Table& table, IndexLinks Item::*links, uint32_t index) {
    const auto [previous, next] = table[index].*links;
    (previous == 0 ? first : (table[previous].*links).next) = next;
    (next == 0 ? last : (table[next].*links).previous) = previous;
  }

  template <class Table, class Item>
  void move_to_back(Table& table, IndexLinks Item::*links, uint32_t index) {
    unlink(table, links, index);
    append(table, links, index);
  }

  uint32_t first;
  uint32_t last;
};

}  // namespace proxyd::balance
