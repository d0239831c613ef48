#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace proxyd {

// At most one object of each type, found by that type. It lets a layer carry the data of layers that it may
// not include. Copies share their objects until one of them calls edit().
class Extensions {
 public:
  // Null if there is no T.
  template <class T>
  T* find() const {
    for (const auto& [type, object] : entries_) {
      if (type == &type_tag<T>) return static_cast<T*>(object.get());
    }
    return nullptr;
  }

  // The same, for a caller that may outlive this object.
  template <class T>
  std::shared_ptr<const T> share() const {
    for (const auto& [type, object] : entries_) {
      if (type == &type_tag<T>) return std::static_pointer_cast<const T>(object);
    }
    return nullptr;
  }

  // An empty T if there is none.
  template <class T>
  const T& get() const {
    static const T kEmpty{};
    const T* found = find<T>();
    return found != nullptr ? *found : kEmpty;
  }

  // Makes the T if there is none, and copies it if it is shared.
  template <class T>
  T& edit() {
    std::shared_ptr<void>& object = entry_for(&type_tag<T>);
    if (object.use_count() != 1) object = std::make_shared<T>(get<T>());
    return *static_cast<T*>(object.get());
  }

  // For a T that cannot be copied. `arguments` are used only if there is no T yet.
  template <class T, class... Arguments>
  T& find_or_make(Arguments&&... arguments) {
    std::shared_ptr<void>& object = entry_for(&type_tag<T>);
    if (!object) object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    return *static_cast<T*>(object.get());
  }

  // The caller goes on owning `object`, which must outlive every use of it through here.
  template <class T>
  void borrow(T& object) {
    entry_for(&type_tag<T>) = std::shared_ptr<void>(std::shared_ptr<void>(), &object);
  }

 private:
  // Each type's tag has an address of its own.
  template <class T>
  static inline char type_tag = 0;

  std::shared_ptr<void>& entry_for(const char* wanted) {
    for (auto& [type, object] : entries_) {
      if (type == wanted) return object;
    }
    return entries_.emplace_back(wanted, nullptr).second;
  }

  std::vector<std::pair<const char*, std::shared_ptr<void>>> entries_;
};

}  // namespace proxyd
