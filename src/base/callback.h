#pragma once

namespace proxyd {

// A member function bound to its object. It never allocates, and does not own the object.
class Callback {
 public:
  Callback() = default;

  template <auto Method, class T>
  static Callback to(T* object) {
    return {object, [](void* self) { (static_cast<T*>(self)->*Method)(); }};
  }

  // Calls a function object that outlives the callback.
  template <class Function>
  static Callback calling(Function* function) {
    return {function, [](void* self) { (*static_cast<Function*>(self))(); }};
  }

  void operator()() const { function_(object_); }
  explicit operator bool() const { return function_ != nullptr; }

 private:
  Callback(void* object, void (*function)(void*)) : object_(object), function_(function) {}

  void* object_ = nullptr;
  void (*function_)(void*) = nullptr;
};

}  // namespace proxyd
