#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/config.h"
#include "config/pem.h"
#include "config/redactor.h"
#include "config/report.h"
#include "config/tree.h"

namespace proxyd::config {

class Binder;
class Expander;
struct Section;

// What binding needs besides the tree. It travels with the tree, so that workers get the same result.
struct Context {
  std::string folder;          // where relative paths start; absolute
  bool reads_files = true;     // false in a worker, which has only the attachments that it was sent
  bool wants_warnings = true;  // false in a worker, since the master has given them
  std::map<std::string, std::shared_ptr<const std::string>> attachments;  // by path
  Origins origins;
  Redactor redactor;             // filled by binding, and not sent
  Expander* expander = nullptr;  // set only for `proxyd -T`
};

// What a value looks like, for the reference page and for hints.
struct Shape {
  std::string words;
  std::shared_ptr<const Section> section;  // the keys under it, if any
  std::string step;                        // between it and those keys: "[]", ".NAME" or nothing
};

// What a key is when the file does not have it.
struct Default {
  // Bound just as if the file had it.
  Default(const char* yaml);
  // The member stays empty; `meaning` is for the reference page.
  static Default unset(std::string meaning) { return {std::move(meaning), false}; }
  static Default required() { return {"required", true}; }
  // It depends on who loads the file, so the loader puts it in the tree.
  static Default supplied(std::string meaning) { return {std::move(meaning), true}; }

  std::string words;
  bool is_required = false;
  NodePtr value;

 private:
  Default(std::string meaning, bool must_be_given) : words(std::move(meaning)), is_required(must_be_given) {}
};

// One row of the schema, with the type of its struct erased.
struct Key {
  std::string_view name;
  Shape shape;
  Default fallback;
  std::string_view help;
  std::function<void(Binder&, const Node&, void* object)> read;
  bool is_listed_elsewhere = false;  // on the reference page
};

struct Section {
  std::vector<Key> keys;       // bound in this order, so a key may refer to what an earlier one defines
  std::string_view shorthand;  // the key that a bare value stands for, if any
};

// Fills a Config from a tree. It carries on after a mistake, and leaves the refused member empty.
class Binder {
 public:
  // Adds a name to the dotted path that messages start with, while it lives.
  class Scope {
   public:
    Scope(Binder& binder, std::string_view name) : binder_(binder) { binder.path_.push_back(name); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { binder_.path_.pop_back(); }

   private:
    Binder& binder_;
  };

  Binder(const Section& root, Context& context, Report& report, Config& config)
      : root_(root), context_(context), report_(report), config_(config) {}

  void bind(const Section& section, const Node& node, void* object);

  // Each reports a node of another kind. No value counts as an empty map.
  bool expect_scalar(const Node& node, std::string_view wanted);
  bool expect_map(const Node& node);

  // `cause` may hold what the redactor knows, and a node's as_written(), but never a node's text.
  void mistake(Position at, std::string_view cause);
  void warn(Position at, std::string_view cause);
  // Reports a scalar, quoted as it was written and followed by `why`. See point_at() for what that may hold.
  void refuse(const Node& scalar, std::string_view why);
  // Fills in the contents of the file at its path.
  enum class IfMissing : bool { refuse, warn };
  void attach(Attachment& file, Position at, IfMissing if_missing);
  bool has_enough_mistakes() const { return report_.full(); }

  const Context& context() const { return context_; }
  Redactor& redactor() { return context_.redactor; }
  // As far as it has been bound.
  Config& config() { return config_; }
  // What the keys of higher layers note for later keys. It is dropped once the config is bound.
  Extensions& state() { return state_; }
  // From a name to its index in Config::backends.
  std::unordered_map<std::string, size_t>& backend_indexes() { return backend_indexes_; }
  // Made on first use, so that a config without TLS never starts OpenSSL.
  PemInspector& pem_inspector() { return pem_inspector_ ? *pem_inspector_ : pem_inspector_.emplace(); }

 private:
  void bind_keys(const Section& section, const Node& node, void* object);
  std::string path() const;
  // Returns the keys that the unknown ones were probably meant to be.
  std::vector<std::string_view> report_unknown_keys(const Section& section, const Node& map);
  std::string advise_on_key(const Section& section, std::string_view name,
                            std::vector<std::string_view>& meant) const;

  const Section& root_;
  Context& context_;
  Report& report_;
  Config& config_;
  std::vector<std::string_view> path_;
  size_t attached_bytes_ = 0;
  Extensions state_;
  std::unordered_map<std::string, size_t> backend_indexes_;
  std::optional<PemInspector> pem_inspector_;
};

}  // namespace proxyd::config
