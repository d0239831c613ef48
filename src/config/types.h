#pragma once

#include <initializer_list>
#include <optional>
#include <utility>

#include "config/binder.h"

// The vocabulary of the schema: the types that a key can have, and ways to combine them.
namespace proxyd::config {

template <class T>
struct Type {
  Shape shape;
  std::function<void(Binder&, const Node&, T&)> read;
};

// `parse` takes the text and the folder where relative paths start, and gives a Result<T>.
template <class T, class Parse>
Type<T> scalar(const std::string& words, Parse parse) {
  return {{words}, [words, parse](Binder& binder, const Node& node, T& value) {
            if (!binder.expect_scalar(node, words)) return;
            Result<T> parsed = parse(node.text, binder.context().folder);
            if (!parsed) return binder.refuse(node, parsed.error().message);
            value = std::move(*parsed);
          }};
}

// For a value that later messages may name. If it comes from the environment, `tell` gives the redactor each
// spelling that they use.
template <class T, class Tell>
Type<T> redacted(Type<T> type, Tell tell) {
  return {type.shape, [type, tell](Binder& binder, const Node& node, T& value) {
            type.read(binder, node, value);
            if (node.is_from_environment()) tell(binder, value, node.written);
          }};
}

// A limit that can be `off` says what that stands for.
template <class T>
struct Bounds {
  T min{};
  std::optional<T> max;
  std::optional<T> off;
};

Type<bool> boolean();
Type<uint32_t> number(Bounds<uint32_t> bounds);
Type<Duration> duration(Bounds<Duration> bounds);
Type<ByteSize> size(Bounds<ByteSize> bounds);
// Empty for `off`.
Type<std::optional<Rate>> rate();
// Bytes a second, with or without "/s"; zero for `off`.
Type<ByteSize> byte_rate();
Type<std::string> account_name();
// A name that the operator gives to something.
Type<std::string> label();
Type<std::string> path();
Type<Attachment> attachment();
Type<std::string> socket_path();
Type<Address> listen_address();
Type<Address> server_address();
Type<Address> resolver_address();
Type<std::string> request_target();
Type<std::string> authority();
Type<std::string> host();
Type<os::AddressSet> address_set();
// Text with variables. A variable that has no value yet at `stage` is a mistake. After a mistake, the result
// is an empty template.
Type<TemplatePtr> template_reference(Stage stage);

// Binder::state() has this, since only a higher layer can parse a template.
struct TemplateReader {
  TemplatePtr (*read)(Binder&, const Node&, Stage) = nullptr;
};

enum class CanBeOff : uint8_t { no, yes };
Type<LogTarget> log_target(CanBeOff can_be_off);
// The index of the word that was given.
Type<size_t> word_among(const std::vector<std::string_view>& words);

// Whether the node is that scalar, in either letter case.
bool is_word(const Node& node, std::string_view word);

// Whether it is `off`, `false` or `no`.
bool is_off(const Node& node);
bool is_on(const Node& node);

// `words` are in the order of the enumerators.
template <class Enum>
Type<Enum> one_of(const std::vector<std::string_view>& words) {
  const Type<size_t> word = word_among(words);
  return {word.shape, [word](Binder& binder, const Node& node, Enum& value) {
            size_t index = 0;
            word.read(binder, node, index);
            value = static_cast<Enum>(index);
          }};
}

template <class T>
Type<std::optional<T>> optional(Type<T> type) {
  return {type.shape, [type](Binder& binder, const Node& node, std::optional<T>& value) {
            type.read(binder, node, value.emplace());
          }};
}

// `off` leaves it empty.
template <class T>
Type<std::optional<T>> off_or(Type<T> type) {
  return {{type.shape.words + ", or `off` for none", type.shape.section},
          [type](Binder& binder, const Node& node, std::optional<T>& value) {
            is_off(node) ? value.reset() : type.read(binder, node, value.emplace());
          }};
}

// A section that may also be just `true`, for its defaults, or `false`.
template <class T>
Type<std::optional<T>> switchable(Type<T> type) {
  return {{"`true`, `false` or a section", type.shape.section},
          [type](Binder& binder, const Node& node, std::optional<T>& value) {
            if (is_off(node)) return value.reset();
            // An Expander knows a node by its address, so this must not pass a copy.
            const Node empty{.kind = Node::Kind::map, .at = node.at};
            type.read(binder, is_on(node) ? empty : node, value.emplace());
          }};
}

// `auto` leaves it empty.
template <class T>
Type<std::optional<T>> auto_or(Type<T> type) {
  return {{"`auto`, or " + type.shape.words},
          [type](Binder& binder, const Node& node, std::optional<T>& value) {
            if (!is_word(node, "auto")) type.read(binder, node, value.emplace());
          }};
}

// Element i comes from items_of(node)[i], even after a mistake, so that a check can point at it.
template <class T>
Type<std::vector<T>> list_of(Type<T> type) {
  return {{"list", type.shape.section, "[]"}, [type](Binder& binder, const Node& node, std::vector<T>& list) {
            list.reserve(list.size() + node.items.size());
            for (const Node* item : items_of(node)) type.read(binder, *item, list.emplace_back());
          }};
}

// A map whose keys are the user's own. Each becomes the `name` of the element at its index.
template <class T>
Type<std::vector<T>> by_name(Type<T> type) {
  return {{"map by name", type.shape.section, ".NAME"},
          [type](Binder& binder, const Node& node, std::vector<T>& list) {
            if (!binder.expect_map(node)) return;
            for (const Entry& entry : node.entries) {
              const Binder::Scope scope(binder, entry.key);
              list.emplace_back().name = entry.key;
              type.read(binder, *entry.value, list.back());
            }
          }};
}

// Runs `check` once the value is bound, mistakes or not: refused members are empty.
template <class T>
Type<T> checked(Type<T> type, void (*check)(Binder&, const Node&, const T&)) {
  return {type.shape, [type, check](Binder& binder, const Node& node, T& value) {
            type.read(binder, node, value);
            check(binder, node, value);
          }};
}

// A key that fills a member of Struct.
template <class Struct>
struct Row {
  template <class T, class Base>
  Row(std::string_view name, T Base::*member, Type<T> type, Default fallback, std::string_view help)
      : key{name, type.shape, std::move(fallback), help,
            [member, read = type.read](Binder& binder, const Node& node, void* object) {
              read(binder, node, static_cast<Struct*>(object)->*member);
            }} {}

  Key key;
};

// With a `shorthand`, a value that is not a map stands for {shorthand: value}.
template <class Struct>
Type<Struct> section(const std::vector<Row<Struct>>& rows, std::string_view shorthand = {}) {
  auto table = std::make_shared<Section>(Section{.shorthand = shorthand});
  for (const Row<Struct>& row : rows) table->keys.push_back(row.key);
  return {{"section", table},
          [table](Binder& binder, const Node& node, Struct& value) { binder.bind(*table, node, &value); }};
}

}  // namespace proxyd::config
