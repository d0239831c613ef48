#pragma once

#include <typeinfo>

namespace proxyd {

// A type whose typeid names a member function.
template <auto Method>
struct MethodName {};

// A member function bound to its object. It never allocates, and does not own the object.
class Callback {
 public:
  Callback() = default;

  template <auto Method, class T>
  static Callback to(T* object) {
    static constexpr Target kTarget{[](void* self) { (static_cast<T*>(self)->*Method)(); },
                                    &typeid(MethodName<Method>)};
    return {object, &kTarget};
  }

  // Calls a function object that outlives the callback.
  template <class Function>
  static Callback calling(Function* function) {
    static constexpr Target kTarget{[](void* self) { (*static_cast<Function*>(self))(); }, &typeid(Function)};
    return {function, &kTarget};
  }

  void operator()() const { target_->function(object_); }
  explicit operator bool() const { return target_ != nullptr; }
  // Identifies what is called: a MethodName, or the type of a function object.
  const std::type_info& target_type() const { return *target_->type; }

 private:
  struct Target {
    void (*function)(void*);
    const std::type_info* type;
  };

  Callback(void* object, const Target* target) : object_(object), target_(target) {}

  void* object_ = nullptr;
  const Target* target_ = nullptr;
};

static_assert(sizeof(Callback) == 2 * sizeof(void*));

}  // namespace proxyd
