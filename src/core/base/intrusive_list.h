#pragma once

#include "core/base/pinned.h"

namespace proxyd {

// Derive from this to be a member of a List. Use several tags to be in several lists. Destruction unlinks.
template <class Tag = void>
class ListNode {
 public:
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;
  ~ListNode() { unlink(); }

  bool linked() const { return next_ != this; }
  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <class, class>
  friend class List;

  void link_before(ListNode& other) {
    unlink();
    previous_ = other.previous_;
    next_ = &other;
    previous_->next_ = this;
    other.previous_ = this;
  }

  ListNode* previous_ = this;
  ListNode* next_ = this;
};

// An intrusive doubly linked list. It does not own its members, and never allocates. Adding a member removes
// it from the list that it was in.
template <class T, class Tag = void>
class List : Pinned {
  using Node = ListNode<Tag>;

 public:
  // During iteration the current member may be unlinked, but no other.
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node), next_(node->next_) {}
    T& operator*() const { return static_cast<T&>(*node_); }
    Iterator& operator++() { return *this = Iterator(next_); }
    bool operator==(const Iterator& other) const { return node_ == other.node_; }

   private:
    Node* node_;
    Node* next_;
  };

  List() = default;
  ~List() {
    while (!empty()) root_.next_->unlink();
  }

  bool empty() const { return !root_.linked(); }
  T* front() const { return empty() ? nullptr : static_cast<T*>(root_.next_); }
  T* back() const { return empty() ? nullptr : static_cast<T*>(root_.previous_); }
  void push_back(T& member) { static_cast<Node&>(member).link_before(root_); }

  T* pop_front() {
    T* member = front();
    if (member != nullptr) static_cast<Node*>(member)->unlink();
    return member;
  }

  // Moves all of `other` to the back of this list.
  void take_all(List& other) {
    if (other.empty()) return;
    Node* first = other.root_.next_;
    Node* last = other.root_.previous_;
    other.root_.next_ = other.root_.previous_ = &other.root_;
    first->previous_ = root_.previous_;
    root_.previous_->next_ = first;
    last->next_ = &root_;
    root_.previous_ = last;
  }

  Iterator begin() { return Iterator(root_.next_); }
  Iterator end() { return Iterator(&root_); }

 private:
  Node root_;
};

}  // namespace proxyd
